package libvirt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	rpc "github.com/digitalocean/go-libvirt"

	"tilemark/internal/platform"
)

// route is a way that guests move. Its pool is the one that their disks are copied to, if they are.
type route struct {
	from, to *host
	pool     string
}

// prove notes that a guest has gone this way, so the setup allows it.
func (r route) prove() { r.to.provenRoutes.Store(r, true) }

func (r route) proven() bool {
	_, proven := r.to.provenRoutes.Load(r)
	return proven
}

func (r route) lostSince(moment time.Time) bool {
	return r.from.lostSince(moment) || r.to.lostSince(moment)
}

// joinInLine is errors.Join for a result's list of operations, which has a line for each.
func joinInLine(first, second error) error {
	if first == nil || second == nil {
		return cmp.Or(first, second)
	}
	return fmt.Errorf("%w; %w", first, second)
}

// What libvirt and QEMU say of a move that failed.
var (
	overload = regexp.MustCompile(`(?i)cannot allocate memory|out of memory|resource temporarily unavailable|` +
		`cannot acquire state change lock|timed out (during|waiting)|asynchronous jobs running|` +
		`unexpectedly closed the monitor:?\s*$|while connecting to monitor:?\s*$`)
	noHugePages = regexp.MustCompile(`(?i)backing store for guest RAM|hugetlbfs|huge ?pages|preallocat\w+ memory`)
	unresolved  = regexp.MustCompile(`(?i)unable to resolve address|address resolution failed|resolved to localhost`)
	rejected    = regexp.MustCompile(`(?i)connection refused|no route to host|network is unreachable`)
	noPorts     = regexp.MustCompile(`(?i)unused port in range|failed to bind socket`)
	otherCPU    = regexp.MustCompile(`(?i)CPU (doesn't match|is incompatible|are incompatible)|` +
		`unknown CPU (model|feature)|does not provide required features|TSC frequency`)
	otherQEMU = regexp.MustCompile(`(?i)support(ed)? machine type|unknown savevm section|length mismatch|` +
		`size mismatch|unknown ramblock|get_pci_config_device|features 0x\w+ unsupported`)
	noBridge = regexp.MustCompile(`(?i)cannot get interface MTU|network not found|` +
		`network '.*' is not active|to bridge`)
	noFile     = regexp.MustCompile(`(?i)cannot access (storage|backing) file|could not open '|failed to get .* lock`)
	noPool     = regexp.MustCompile(`(?i)storage pool not found|storage pool '.*' is not active`)
	sameUUID   = regexp.MustCompile(`migrate guest to the same host`)
	noPostCopy = regexp.MustCompile(`(?i)post-?copy is not (yet )?(supported|compatible)|userfaultfd`)
)

// failure is a move that ended in an error.
type failure struct {
	route
	began time.Time
	err   error
	// uri is where the data was to go, if the move got that far. flowed is true if some went.
	uri    string
	flowed bool
}

// judge marks an error that is the setup's, and gives it a remedy. One that load can cause stays as it is, and counts
// against the platform. An error that is not known is the setup's if it came before any data went, on a route that no
// guest has taken yet. A full pool is left to blameFullPool.
func (f failure) judge(s Settings) error {
	said := f.err.Error()
	_, answered := errors.AsType[rpc.Error](f.err)
	switch {
	case f.lostSince(f.began):
		return fmt.Errorf("%w: %w", platform.ErrInconclusive, f.err)
	case !answered || is(f.err, rpc.ErrOperationAborted) || noSpace.MatchString(said):
		return f.err
	case s.HugePages && noHugePages.MatchString(said):
		return platform.Exhausted(platform.Memory,
			fmt.Errorf("%w; set more huge pages aside on %s, enough for a guest in transit too", f.err, f.to.uri))
	case is(f.err, rpc.ErrOperationTimeout, rpc.ErrNoMemory, rpc.ErrNoDomain) || overload.MatchString(said):
		return f.err
	}
	remedy := f.remedy(said)
	switch {
	case remedy != "":
		return f.refused(remedy)
	case f.flowed || f.proven():
		return f.err
	case f.uri != "":
		return f.refused(f.openPorts())
	default:
		return f.refused("no data was sent, so load is not the cause; see its log in /var/log/libvirt/qemu on " +
			f.to.uri + ", or set infra.skip to true")
	}
}

func (f failure) refused(remedy string) error {
	return platform.Refused(fmt.Errorf("%w; %s", f.err, remedy))
}

// remedy is empty for an error that is not known to be the setup's.
func (f failure) remedy(said string) string {
	switch {
	case is(f.err, rpc.ErrMigrateUnsafe):
		return "if the hosts do share this pool safely, set platform.unsafe_migration to true"
	case noPostCopy.MatchString(said):
		return "post-copy needs vm.unprivileged_userfaultfd=1 on the hosts, and before QEMU 10.1 a single stream; " +
			"or leave platform.migration.convergence out"
	case unresolved.MatchString(said):
		return "give each host's IP address in platform.migration.addresses"
	case rejected.MatchString(said) && f.uri != "" && !f.flowed:
		return f.openPorts()
	case noPorts.MatchString(said):
		return "widen migration_port_min to migration_port_max in /etc/libvirt/qemu.conf on " + f.to.uri
	case is(f.err, rpc.ErrCPUIncompatible) || otherCPU.MatchString(said):
		return "the hosts' processors differ; use hosts with the same model and microcode, or set infra.skip to true"
	case otherQEMU.MatchString(said):
		return "install the same QEMU and firmware packages on all hosts"
	case noBridge.MatchString(said):
		return "the guests' bridge or network must be up on " + f.to.uri + " too, under the same name"
	case noPool.MatchString(said):
		return "each of platform.datastores must be an active pool on " + f.to.uri
	case noFile.MatchString(said):
		return "QEMU on " + f.to.uri + " must be able to open and lock the pool's files, " +
			"at the same path if it is shared"
	case sameUUID.MatchString(said):
		return "the hosts have one UUID; give each its own host_uuid in /etc/libvirt/libvirtd.conf or virtqemud.conf"
	default:
		return ""
	}
}

func (f failure) openPorts() string {
	return fmt.Sprintf("%s must be able to connect to %s. Give an address that it can reach in "+
		"platform.migration.addresses, or open the TCP ports 49152-49215 there; with firewalld: %s",
		f.from.uri, strings.TrimLeft(strings.TrimPrefix(f.uri, "tcp:"), "/"),
		f.to.command("sudo", "firewall-cmd", "--add-port=49152-49215/tcp"))
}

func (m *migration) route() route {
	r := route{from: m.from, to: m.to}
	if m.disk != nil {
		r.pool = m.disk.Pool
	}
	return r
}

func (m *migration) judge(ctx context.Context, began time.Time, err error) error {
	f := failure{route: m.route(), began: began, err: err, uri: m.uri, flowed: m.flowed}
	if ctx.Err() == nil || f.lostSince(began) {
		return f.judge(m.guest.cluster.settings)
	}
	// A firewall that drops packets takes the source two minutes to notice, which a short deadline does not leave it.
	deadline, _ := ctx.Deadline()
	overdue := errors.Is(ctx.Err(), context.DeadlineExceeded) && !m.sending.IsZero()
	if overdue && !m.flowed && !f.proven() && deadline.Sub(m.sending) > platform.CallTimeout {
		f.err = fmt.Errorf("no data was sent in %v", deadline.Sub(m.sending).Round(time.Second))
		return f.refused(f.openPorts())
	}
	return err
}
