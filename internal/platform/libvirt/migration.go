package libvirt

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	rpc "github.com/digitalocean/go-libvirt"

	"tilemark/internal/node"
	"tilemark/internal/platform"
)

// migration is one move of a guest to another host. The controller takes it through libvirt's five phases, as virsh
// does, so the hosts need no login to each other: only QEMU's data goes between them. The target's copy of the guest
// lasts only as long as our connection, so a controller that is killed leaves the guest on its source.
type migration struct {
	guest    *guest
	from, to *host
	// disk is the volume on the target that the guest's disk is copied to, or nil if the hosts share the disk.
	disk *volume

	source, target *connection
	domain         rpc.Domain
	flags          rpc.DomainMigrateFlags
	params         []rpc.TypedParam

	// uri is where QEMU sends the data, and sending is when it was told to. flowed is true once some was seen to go.
	uri     string
	sending time.Time
	flowed  bool
	// arrived is true once the guest is known to run on the target.
	arrived  bool
	downtime *time.Duration
}

// The last argument of the Finish and Confirm phases.
const succeeded, cancelled = 0, 1

// run migrates the guest, and leaves it running on one host alone, however that goes.
func (m *migration) run(ctx context.Context) (*time.Duration, error) {
	began := time.Now()
	// The phases run to their end even after an abort, so that the guest is not left between two hosts.
	finishing, cancel := platform.WithGracePeriod(ctx)
	defer cancel()
	err := m.connected(finishing, func() error { return m.phases(ctx) })
	var unsettled error
	if err != nil {
		unsettled = m.settle(ctx)
	}
	if m.arrived {
		m.guest.mu.Lock()
		m.guest.host = m.to
		m.guest.mu.Unlock()
	}
	switch {
	case err == nil:
		m.route().prove()
		return m.downtime, nil
	case unsettled != nil && m.route().lostSince(began):
		return nil, platform.Refused(fmt.Errorf("%w; %w. Run again with a steady connection", err, unsettled))
	default:
		return nil, joinInLine(m.judge(ctx, began, err), unsettled)
	}
}

// connected borrows a connection to each host for the duration of the work.
func (m *migration) connected(ctx context.Context, work func() error) (err error) {
	for _, end := range []struct {
		host *host
		conn **connection
	}{{m.from, &m.source}, {m.to, &m.target}} {
		conn, giveBack, failed := end.host.borrow(ctx)
		if failed != nil {
			return end.host.named(failed)
		}
		defer func() { giveBack(err) }()
		*end.conn = conn
	}
	return work()
}

func (m *migration) onSource(err error) error { return m.from.named(m.from.explain(m.source, err)) }
func (m *migration) onTarget(err error) error { return m.to.named(m.to.explain(m.target, err)) }

func (m *migration) phases(ctx context.Context) error {
	cookie, err := m.begin(ctx)
	if err != nil {
		return err
	}
	cookie, err = m.prepare(cookie)
	if err != nil {
		_ = m.confirm(nil, cancelled) // the source does the same when its connection closes
		return err
	}
	cookie, err = m.perform(ctx, cookie)
	if err != nil {
		return joinInLine(err, m.dropTarget())
	}
	if !m.target.usable() {
		// The target starts the guest only when it is told to, so the source can go on.
		return joinInLine(m.onTarget(rpc.ErrInterrupted), m.confirm(nil, cancelled))
	}
	cookie, err = m.finish(cookie, succeeded)
	if errors.Is(err, node.ErrUnreachable) {
		return err // the guest may or may not run there
	}
	if err != nil {
		return joinInLine(err, m.confirm(nil, cancelled))
	}
	m.arrived = true
	m.downtime = downtimeOf(cookie)
	return m.confirm(cookie, succeeded)
}

// begin has the source check that the guest can leave, and hold it still against other changes.
func (m *migration) begin(ctx context.Context) (cookie []byte, err error) {
	err = m.configure(ctx)
	if err != nil {
		return nil, err
	}
	m.domain, err = m.source.DomainLookupByName(m.guest.Name)
	if err == nil {
		limit := m.guest.cluster.settings.Migration.effective().MaxDowntime
		err = m.source.DomainMigrateSetMaxDowntime(m.domain, uint64(limit.Milliseconds()), 0)
	}
	if err != nil {
		return nil, m.onSource(err)
	}
	cookie, definition, err := m.source.DomainMigrateBegin3Params(m.domain, m.params, uint32(m.sourceFlags()))
	m.set(rpc.MigrateParamDestXML, rpc.NewTypedParamValueString(definition))
	return cookie, m.onSource(err)
}

// prepare has the target start a QEMU that waits for the guest.
func (m *migration) prepare(in []byte) (cookie []byte, err error) {
	address, imposed := m.dataAddress()
	if imposed {
		m.set(rpc.MigrateParamURI, rpc.NewTypedParamValueString(dataURI(address, "")))
	}
	cookie, offered, err := m.target.DomainMigratePrepare3Params(m.params, in, uint32(m.targetFlags()))
	if err != nil {
		return nil, m.onTarget(err)
	}
	if len(offered) == 0 {
		return nil, m.onTarget(errors.New("it named no port for the migration's data"))
	}
	m.uri = offered[0]
	if !imposed {
		m.uri = byAddress(m.uri, m.to.facts.host.Name, address)
	}
	m.set(rpc.MigrateParamURI, rpc.NewTypedParamValueString(m.uri))
	return cookie, nil
}

// perform has the source send the guest. The guest is paused when it returns.
func (m *migration) perform(ctx context.Context, in []byte) ([]byte, error) {
	type outcome struct {
		cookie []byte
		err    error
	}
	done, flowed := make(chan outcome, 1), make(chan struct{})
	m.sending = time.Now()
	go func() {
		cookie, err := m.source.DomainMigratePerform3Params(m.domain, nil, m.params, in, m.sourceFlags())
		done <- outcome{cookie, err}
	}()
	// The watch is not waited for, which would lengthen the pause.
	watching, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	go m.watch(watching, ctx, flowed)
	sent := <-done
	select {
	case <-flowed:
		m.flowed = true
	default:
		m.flowed = sent.err == nil
	}
	return sent.cookie, m.onSource(sent.err)
}

// watch follows the sending until ctx ends. It closes flowed at the first data, turns to post-copy if the study says
// so, and aborts the migration once that is no longer wanted or the target is lost. What fails is tried again.
func (m *migration) watch(ctx, wanted context.Context, flowed chan<- struct{}) {
	seen := false
	turning := m.flags&rpc.MigratePostcopy != 0
	_ = platform.Poll(ctx, 100*time.Millisecond, func() (done bool, _ error) {
		if m.mustAbort(wanted) {
			return m.source.DomainAbortJob(m.domain) == nil, nil
		}
		if seen && !turning {
			return false, nil
		}
		_, stats, _ := m.source.DomainGetJobStats(m.domain, 0)
		if !seen && counter(stats, rpc.DomainJobDataProcessed) > 0 {
			seen = true
			close(flowed)
		}
		if turning && counter(stats, rpc.DomainJobMemoryIteration) > 1 {
			turning = m.source.DomainMigrateStartPostCopy(m.domain, 0) != nil
		}
		return false, nil
	})
}

// mustAbort reports whether the migration is no longer wanted, or has lost its target.
func (m *migration) mustAbort(wanted context.Context) bool {
	return wanted.Err() != nil || !m.target.usable()
}

func counter(stats []rpc.TypedParam, name string) uint64 {
	for _, stat := range stats {
		count, ok := stat.Value.I.(uint64)
		if ok && stat.Field == name {
			return count
		}
	}
	return 0
}

// finish has the target resume the guest, or end its QEMU.
func (m *migration) finish(in []byte, outcome int32) ([]byte, error) {
	m.set(rpc.MigrateParamDestName, rpc.NewTypedParamValueString(m.guest.Name))
	_, cookie, err := m.target.DomainMigrateFinish3Params(m.params, in, uint32(m.targetFlags()), outcome)
	return cookie, m.onTarget(err)
}

// dropTarget ends the target's QEMU. If that had died, it returns why, which says more than the source can.
func (m *migration) dropTarget() error {
	_, err := m.finish(nil, cancelled)
	return unless(err, rpc.ErrMigrateFinishOk, rpc.ErrNoDomain)
}

// confirm has the source forget the guest, or resume it.
func (m *migration) confirm(cookie []byte, outcome int32) error {
	err := m.source.DomainMigrateConfirm3Params(m.domain, m.params, cookie, uint32(m.sourceFlags()), outcome)
	return m.onSource(err)
}

func (m *migration) sourceFlags() rpc.DomainMigrateFlags {
	return m.flags | rpc.MigrateChangeProtection
}
func (m *migration) targetFlags() rpc.DomainMigrateFlags { return m.flags &^ rpc.MigrateAutoConverge }

// set gives all later phases a parameter.
func (m *migration) set(name string, value *rpc.TypedParamValue) {
	m.params = slices.DeleteFunc(m.params, func(p rpc.TypedParam) bool { return p.Field == name })
	m.params = append(m.params, rpc.TypedParam{Field: name, Value: *value})
}

// configure sets the flags and parameters that the study asks for.
func (m *migration) configure(ctx context.Context) error {
	s := m.guest.cluster.settings
	tuning := s.Migration.effective()
	m.flags = rpc.MigrateLive | rpc.MigratePersistDest | rpc.MigrateUndefineSource
	if s.UnsafeMigration == nil && m.from.facts.noKVM != "" || s.UnsafeMigration != nil && *s.UnsafeMigration {
		m.flags |= rpc.MigrateUnsafe
	}
	switch tuning.Convergence {
	case AutoConverge:
		m.flags |= rpc.MigrateAutoConverge
	case PostCopy:
		m.flags |= rpc.MigratePostcopy
	case NoConvergence:
	}
	if tuning.Streams > 1 {
		m.flags |= rpc.MigrateParallel
		m.set(rpc.MigrateParamParallelConnections, rpc.NewTypedParamValueInt(int32(tuning.Streams)))
	}
	if tuning.Bandwidth > 0 {
		limit := rpc.NewTypedParamValueUllong(uint64(tuning.Bandwidth / node.MiB))
		m.set(rpc.MigrateParamBandwidth, limit)
		if tuning.Convergence == PostCopy {
			m.set(rpc.MigrateParamBandwidthPostcopy, limit)
		}
	}
	if m.disk != nil {
		m.flags |= rpc.MigrateNonSharedDisk
		if tuning.mirrorsWrites(m.source.Libvirt) && tuning.mirrorsWrites(m.target.Libvirt) {
			m.flags |= rpc.MigrateNonSharedSynchronousWrites
		}
	}
	return m.redefine(ctx)
}

// redefine gives the guest another definition on the target, if it needs one.
func (m *migration) redefine(ctx context.Context) error {
	if m.disk == nil && !m.guest.cluster.settings.dependsOnHost() {
		return nil
	}
	d, err := m.guest.definition(ctx, m.from)
	if err != nil {
		return err
	}
	m.guest.retune(d, m.to)
	if m.disk != nil {
		disk := diskOf(d)
		disk.Source, disk.BackingStore = m.guest.diskXML(m.to.path(*m.disk)).Source, nil
	}
	text, err := d.Marshal()
	m.set(rpc.MigrateParamDestXML, rpc.NewTypedParamValueString(text))
	m.set(rpc.MigrateParamPersistXML, rpc.NewTypedParamValueString(text))
	return err
}
