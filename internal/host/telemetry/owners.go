package telemetry

import (
	"bytes"
	"os"
	"slices"
	"strings"

	"tilemark/internal/node"
	"tilemark/internal/record"
)

// Scope says what is under test on a host. All other programs are others.
type Scope struct {
	Run node.RunID `json:"run"`
	// UserService is true if the study drives a service or a database of the user's own, which may be on this host.
	UserService bool `json:"user_service,omitempty"`
	// MayHoldPlatform is true if the platform's hosts are other machines, which may be virtual ones on this host.
	MayHoldPlatform bool `json:"may_hold_platform,omitempty"`
}

// agentName fits the 15 bytes that Linux keeps of a process's name.
func agentName(run node.RunID) string { return record.AgentPrefix + run.Family() }

// NameAgent gives this process the name by which a Watcher knows the agents of a run,
// even from outside their containers.
func NameAgent(run node.RunID) {
	// Where there is no such file, no Watcher can see the process either.
	_ = os.WriteFile("/proc/self/comm", []byte(agentName(run)), 0)
}

// owner says whose a process is.
type owner int

const (
	// other is also a process that has not been looked at. It is looked at again whenever it works.
	other owner = iota
	// ofRun is a node or a driver of the run, or something that one has started.
	ofRun
	// service may be a part of the user's own.
	service
	// launcher is the controller, what started an agent, or something else that one of them has started.
	launcher
	// system is a kernel thread, or one of the platform's own processes.
	system
)

// platformPrograms start the names of the processes that run, connect and store containers and guests. They work on the
// nodes' behalf, so their cost is the platform's. What they start, such as another user's container, is not theirs.
var platformPrograms = []string{
	"dockerd", "docker-proxy", "docker-init", "containerd", "runc", "crun", "crio", "conmon", "podman",
	"runsc", "kata-",
	"rootlesskit", "rootlessport", "slirp4netns", "pasta", "passt", "aardvark-dns", "fuse-overlayfs",
	"kubelet", "kube-", "k3s", "k0s", "etcd", "coredns", "flanneld", "cilium", "calico", "csi-",
	"libvirtd", "virtqemud", "virtlogd", "virtlockd", "virtnetworkd", "virtstoraged", "virtiofsd", "dnsmasq", "vhost-",
	"qemu-img", "qemu-nbd", "qemu-storage", "nbdkit", "nbd-server", "ovs-", "ovsdb-",
	"ceph-", "rbd-nbd", "gluster", "ganesha", "iscsid", "tgtd",
	"sshd", "systemd-journal",
}

// hypervisors start the names of the processes that each run a virtual machine.
var hypervisors = []string{
	"qemu", "kvm", "VBoxHeadless", "VirtualBoxVM", "vmware-vmx", "cloud-hyperviso", "firecracker",
}

func (p *process) isOneOf(prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(p.name, prefix) })
}

// census works out whose each process of a table is.
type census struct {
	Scope
	files *files
	table processTable
	// self is the watching process, and ancestors are those that led to it.
	self      int
	ancestors map[int]bool
	visited   map[*process]bool
	tracer    *tracer
}

func newCensus(scope Scope, f *files, table processTable, self int) *census {
	c := &census{
		Scope: scope, files: f, table: table, self: self,
		ancestors: map[int]bool{}, visited: map[*process]bool{},
		tracer: &tracer{files: f, table: table, self: &process{pid: self}, networks: map[string]*socketTable{}},
	}
	for p := table[self]; p != nil && !c.ancestors[p.pid]; p = table[p.parent] {
		c.ancestors[p.pid] = true
	}
	for _, p := range table {
		if !c.isAgent(p) {
			continue
		}
		p.owner = ofRun
		if parent := table[p.parent]; parent != nil && parent.pid > 1 && !c.isAgent(parent) && parent.owner != ofRun {
			parent.owner = launcher
		}
	}
	return c
}

func (c *census) isAgent(p *process) bool { return p != nil && p.name == agentName(c.Run) }

// ownerOf remembers its answer in the process, so that one stays ours after its parent has gone.
func (c *census) ownerOf(p *process) owner {
	if p == nil {
		return other
	}
	if p.owner == other && !c.visited[p] {
		c.visited[p] = true
		p.owner = c.decide(p)
	}
	return p.owner
}

func (c *census) decide(p *process) owner {
	if p.kernel {
		return system
	}
	parent := c.table[p.parent]
	inherited := c.ownerOf(parent)
	switch {
	case inherited == ofRun, c.isAgent(c.table[p.group]), c.isGuest(p):
		return ofRun
	case inherited == launcher, p.pid == c.self:
		return launcher
	case p.name == "tilemark": // "tilemark filter" serves a disk under test; another run's load is in its agents
		return system
	case p.isOneOf(platformPrograms), c.MayHoldPlatform && p.isOneOf(hypervisors):
		return system
	case !c.UserService:
		return other
	case p.isOneOf(hypervisors), c.tracer.mayServe(p):
		return service
	// A service has workers and helpers. But what started tilemark has started unrelated programs too.
	case inherited == service && (p.name == parent.name || p.session == parent.session && !c.ancestors[parent.pid]):
		return service
	}
	return other
}

// isGuest reports whether a process is the emulator of one of the run's virtual machines, which are named for the run.
func (c *census) isGuest(p *process) bool {
	return p.isOneOf(hypervisors) && bytes.Contains(c.files.readOnce(p.dir()+"/cmdline"), []byte(c.Run.Family()))
}
