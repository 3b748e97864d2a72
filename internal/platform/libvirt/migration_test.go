package libvirt

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	rpc "github.com/digitalocean/go-libvirt"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/platform/vm"
	"tilemark/internal/record"
)

func finishCookie(stopped, delta, downtime int64) string {
	return fmt.Sprintf("<qemu-migration><statistics><stopped>%d</stopped><delta>%d</delta><downtime>%d</downtime>"+
		"</statistics></qemu-migration>\x00", stopped, delta, downtime)
}

// fakeMove is a guest about to go from host a to host b, whose clock is 2 s ahead.
type fakeMove struct {
	source, target *fakeDaemon
	guest          *guest
}

func newFakeMove(t *testing.T, settings Migration) fakeMove {
	f := fakeMove{source: newFakeDaemon(), target: newFakeDaemon()}
	a, b := f.source.host("qemu+ssh://a/system"), f.target.host("qemu+ssh://b/system")
	a.facts, b.facts = &facts{host: record.Host{Name: "a"}}, &facts{host: record.Host{Name: "b"}}
	b.connections.dial = func(ctx context.Context) (stream, error) {
		s, err := f.target.dial(ctx)
		s.address = netip.MustParseAddr("192.0.2.7")
		return s, err
	}
	t.Cleanup(a.disconnect)
	t.Cleanup(b.disconnect)
	c := &cluster{settings: Settings{Migration: settings}, hosts: []*host{a, b}}
	f.guest = &guest{cluster: c, Guest: &vm.Guest{Name: "g"}, home: a, host: a}
	f.offer("tcp:b:49152")
	const domain = 24 // bytes: no name, a UUID and an id
	cookie := xdrText(finishCookie(1, 2003, 2045))
	f.target.always(procFinish, fakeAnswer{result: append(make([]byte, domain), cookie...)})
	f.source.always(procState, fakeAnswer{result: xdrWords(uint32(rpc.DomainRunning), 0)})
	return f
}

func (f fakeMove) offer(uri string) {
	f.target.always(procPrepare, fakeAnswer{result: slices.Concat(xdrText(""), xdrWords(1), xdrText(uri))})
}

func (f fakeMove) move(t *testing.T) (*time.Duration, error) {
	return f.guest.Move(t.Context(), record.LiveMigration)
}

// performed returns the arguments with which the source was told to send, and the flags among them.
func (f fakeMove) performed(t *testing.T) ([]byte, rpc.DomainMigrateFlags) {
	t.Helper()
	if _, err := f.move(t); err != nil {
		t.Fatal(err)
	}
	arguments, _ := f.source.called(procPerform)
	return arguments, rpc.DomainMigrateFlags(binary.BigEndian.Uint32(arguments[len(arguments)-4:]))
}

func TestMigrationFlags(t *testing.T) {
	const ofInterest = rpc.MigratePeer2peer | rpc.MigrateAutoConverge | rpc.MigrateParallel | rpc.MigratePostcopy
	for _, c := range []struct {
		settings Migration
		want     rpc.DomainMigrateFlags
	}{
		{Migration{}, rpc.MigrateAutoConverge | rpc.MigrateParallel},
		{Migration{Convergence: PostCopy}, rpc.MigratePostcopy},
		{Migration{Convergence: NoConvergence, Streams: 1, Bandwidth: node.GiB}, 0},
	} {
		arguments, flags := newFakeMove(t, c.settings).performed(t)
		limited := bytes.Contains(arguments, append(xdrText("bandwidth"), xdrWords(4, 0, 1024)...))
		if flags&ofInterest != c.want || limited != (c.settings.Bandwidth > 0) {
			t.Errorf("%+v gave the flags %b, and a limit: %v", c.settings, flags, limited)
		}
	}
}

func TestWritesAreMirroredWhereTheHostCan(t *testing.T) {
	for qemu, want := range map[uint32]bool{6_002_000: false, 7_002_000: true} {
		d := newFakeDaemon()
		d.always(procLibVersion, fakeAnswer{result: xdrWords(0, 9_000_000)})
		d.always(procVersion, fakeAnswer{result: xdrWords(0, qemu)})
		h := d.host("qemu:///system")
		got, err := ask(t.Context(), h, func(conn *rpc.Libvirt) (bool, error) {
			return Migration{}.mirrorsWrites(conn), nil
		})
		if err != nil || got != want {
			t.Errorf("on QEMU %d: %v, %v", qemu, got, err)
		}
		h.disconnect()
	}
}

func TestWhereAMigrationsDataGoes(t *testing.T) {
	offers := map[string]string{"tcp:b:49152": "tcp://192.0.2.7:49152", "tcp:fast-b:1": "tcp:fast-b:1"}
	for offered, want := range offers {
		f := newFakeMove(t, Migration{})
		f.offer(offered)
		if arguments, _ := f.performed(t); !bytes.Contains(arguments, xdrText(want)) {
			t.Errorf("offered %s, it did not send to %s: %q", offered, want, arguments)
		}
	}
	f := newFakeMove(t, Migration{Addresses: []string{"2001:db8::a", "2001:db8::b"}})
	f.performed(t)
	if arguments, _ := f.target.called(procPrepare); !bytes.Contains(arguments, xdrText("tcp://[2001:db8::b]")) {
		t.Errorf("the target was not given the study's address: %q", arguments)
	}
}

func TestDowntimeIsFreeOfTheHostsClocks(t *testing.T) {
	const want = 42 * time.Millisecond
	if got, err := newFakeMove(t, Migration{}).move(t); err != nil || got == nil || *got != want {
		t.Errorf("with the target ahead: %v, %v", got, err)
	}
	if got := downtimeOf([]byte(finishCookie(1, -30, 12))); got == nil || *got != want {
		t.Errorf("with the target a little behind: %v", got)
	}
	for _, cookie := range []string{finishCookie(0, -2000, 12), finishCookie(1, 50, 12), "<qemu-migration/>", ""} {
		if got := downtimeOf([]byte(cookie)); got != nil {
			t.Errorf("%q gave %v", cookie, got)
		}
	}
}

func TestTheSetupsFailuresAreRefusalsAndLoadsAreMisses(t *testing.T) {
	const miss = ""
	for _, c := range []struct {
		phase  procedure
		answer fakeAnswer
		remedy string
	}{
		{procBegin, fails(rpc.ErrMigrateUnsafe, "Unsafe migration"), "unsafe_migration"},
		{procBegin, fails(rpc.ErrOperationInvalid, "domain has assigned host devices"), "load is not the cause"},
		{procPrepare, fails(rpc.ErrCPUIncompatible, "the CPU is incompatible with host CPU"), "processors differ"},
		{procPrepare, fails(rpc.ErrOperationFailed, "guest CPU doesn't match specification"), "processors differ"},
		{procPrepare, fails(rpc.ErrSystemError, "Cannot get interface MTU on 'br0': No such device"), "bridge"},
		{procPrepare, fails(rpc.ErrInternalError, "Attempt to migrate guest to the same host b"), "host_uuid"},
		{procPrepare, fails(rpc.ErrInternalError, "qemu: unsupported machine type"), "same QEMU"},
		{procPerform, fails(rpc.ErrSystemError, "Unable to resolve address 'b'"), "migration.addresses"},
		{procPerform, fails(rpc.ErrSystemError, "unable to connect to server at 'b:49152': Connection timed out"),
			"connect to 192.0.2.7:49152"},
		{procBegin, fails(rpc.ErrOperationTimeout, "cannot acquire state change lock"), miss},
		{procPrepare, fails(rpc.ErrInternalError, "cannot set up guest memory 'pc.ram': Cannot allocate memory"), miss},
		{procFinish, fails(rpc.ErrInternalError, "guest unexpectedly quit"), miss},
	} {
		f := newFakeMove(t, Migration{})
		f.source.always(c.phase, c.answer)
		f.target.always(c.phase, c.answer)
		_, err := f.move(t)
		refused := errors.Is(err, platform.ErrSetup)
		if err == nil || refused == (c.remedy == miss) || !strings.Contains(err.Error(), c.remedy) {
			t.Errorf("%q gave %v, want the remedy %q", c.answer.err.Message, err, c.remedy)
		}
	}
}

func TestAnUnknownFailureOnAProvenRouteIsAMiss(t *testing.T) {
	f := newFakeMove(t, Migration{})
	f.performed(t)
	f.guest.host = f.guest.home
	f.source.always(procPerform, fails(rpc.ErrSystemError, "unable to connect to server: Connection timed out"))
	if _, err := f.move(t); err == nil || errors.Is(err, platform.ErrSetup) {
		t.Error(err)
	}
}

func TestHostsOfOneNameAreRefused(t *testing.T) {
	f := newFakeMove(t, Migration{})
	f.guest.home.facts.host.Name = "b"
	if _, err := f.move(t); !errors.Is(err, platform.ErrSetup) {
		t.Error(err)
	}
}

// The target is lost just as it is told to resume the guest, which it may or may not have done.
func TestALostConnectionLeavesTheGuestOnOneHost(t *testing.T) {
	for _, resumed := range []bool{true, false} {
		f := newFakeMove(t, Migration{})
		f.target.always(procFinish, fakeAnswer{hangUp: true})
		f.source.always(procState, fakeAnswer{result: xdrWords(uint32(rpc.DomainPaused), 0)})
		want := platform.ErrSetup
		if resumed {
			want = platform.ErrInconclusive
			f.target.always(procState, fakeAnswer{result: xdrWords(uint32(rpc.DomainRunning), 0)})
		}
		if _, err := f.move(t); !errors.Is(err, want) {
			t.Errorf("resumed=%v gave %v", resumed, err)
		}
		_, confirmed := f.source.called(procConfirm)
		_, sourceEnded := f.source.called(procDestroy)
		_, sourceResumed := f.source.called(procResume)
		_, targetEnded := f.target.called(procDestroy)
		moved := f.guest.host != f.guest.home
		wrongOnSource := confirmed || sourceEnded != resumed || sourceResumed == resumed
		if wrongOnSource || moved != resumed || targetEnded == resumed {
			t.Errorf("resumed=%v: confirmed %v, source ended %v, source resumed %v, target ended %v, moved %v",
				resumed, confirmed, sourceEnded, sourceResumed, targetEnded, moved)
		}
	}
}

func TestMigrationSettingsAreDisclosed(t *testing.T) {
	c := newFakeMove(t, Migration{Streams: 2}).guest.cluster
	c.settings.Hosts = []string{"a", "b"}
	hosts, err := c.Describe(t.Context())
	if err != nil || hosts[0].System == nil {
		t.Fatal(hosts, err)
	}
	facts := hosts[0].System.Facts
	if facts["migration: streams"] != "2" || facts["migration: convergence"] != "auto-converge" {
		t.Error(facts)
	}
}

// The call that starts a copy is made again after the daemon's restart, and then finds its own job.
func TestWhatFollowsFromALostConnectionIsNoRefusal(t *testing.T) {
	const procBlockCopy procedure = 345
	f := newFakeMove(t, Migration{})
	f.source.on(procBlockCopy, func() fakeAnswer {
		f.source.always(procBlockCopy, fails(rpc.ErrBlockCopyActive, "disk 'vda' already in active block job"))
		return fakeAnswer{hangUp: true}
	})
	err := f.guest.copyDisk(t.Context(), route{f.guest.home, f.guest.home, "p"}, volume{"p", "v"})
	if !errors.Is(err, platform.ErrInconclusive) || errors.Is(err, platform.ErrSetup) {
		t.Error(err)
	}
}
