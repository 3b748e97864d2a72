package libvirt

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tilemark/internal/node"
	"tilemark/internal/platform"
)

func TestAGuestHasAQueueForEachVCPUAndAnIOThread(t *testing.T) {
	g := guestOn(clusterOn(twoSockets(), func(*Settings) {}), 4)
	g.data = &filteredDisk{address: "127.0.0.1:1"}
	expectXML(t, g, "<iothreads>1<", `type="qcow2" cache="none" io="io_uring" discard="unmap" iothread="1" queues="4"`,
		`type="raw" cache="none" iothread="1" queues="4"`, `<driver name="vhost" queues="4">`, `"hpet" present="no"`)
	expectText(t, g.Describe().Held, "disk cache none (io_uring, 4 queues, I/O thread), network (4 queues, vhost)")
}

func TestAnEmulatedGuestAsksForNoVhost(t *testing.T) {
	c := clusterOn(twoSockets(), func(*Settings) {})
	c.hosts[0].facts.noKVM = "it has none"
	expectXML(t, guestOn(c, 2), `<driver name="qemu" queues="2">`, "!vhost")
}

func TestEachIOKeyReachesTheDomainAndTheResult(t *testing.T) {
	g := guestOn(clusterOn(twoSockets(), func(s *Settings) {
		s.IOSettings = IOSettings{
			Cache: "directsync", DiskIO: NativeIO, IOThread: new(false),
			DiskQueues: 2, NetworkQueues: 9, Vhost: new(false),
		}
	}), 4)
	expectXML(t, g, `cache="directsync" io="native" discard="unmap" queues="2"`,
		`<driver name="qemu" queues="4">`, "!iothread")
	want := map[string]string{
		"cache": "directsync", "disk_io": "native", "io_thread": "false", "disk_queues": "2",
		"network_queues": "one for each vCPU", "vhost": "false", "huge_pages": "false", "numa_nodes": "any",
	}
	if got := g.Describe().Settings; !maps.Equal(got, want) {
		t.Errorf("the result has %v", got)
	}
}

func TestAGuestDoesWithoutWhatItsHostLacksUnlessTheStudyAsksForIt(t *testing.T) {
	const noUring = "unsupported configuration: io uring is not supported by this QEMU binary"
	for _, c := range []struct {
		cache, refusal, key, instead string
		asking                       IOSettings
	}{
		{"none", noUring, "disk_io", "native", IOSettings{DiskIO: IOUring}},
		{"write-back", "Unable to use io_uring: failed to init", "disk_io", "threads", IOSettings{DiskIO: IOUring}},
		{"none", "vhost-net was requested for an interface, but", "vhost", "false", IOSettings{Vhost: new(true)}},
		{"none", "multiqueue is not supported for network", "network_queues", "1", IOSettings{NetworkQueues: 2}},
	} {
		var missing missingIO
		s, refusal := IOSettings{Cache: c.cache}, errors.New(c.refusal)
		if err := s.noteFailure(refusal, s.forGuest(2, true, &missing), &missing); err != nil {
			t.Errorf("the guest is not started again after: %v", err)
		}
		second := s.forGuest(2, true, &missing)
		if got := second.disclosed()[c.key]; got != c.instead || s.noteFailure(refusal, second, &missing) == nil {
			t.Errorf("after %q, %s is %s, or the guest is started a third time", c.refusal, c.key, got)
		}
		err := c.asking.noteFailure(refusal, c.asking.forGuest(2, true, &missing), &missing)
		if !errors.Is(err, platform.ErrSetup) || !strings.Contains(err.Error(), "platform."+c.key) {
			t.Errorf("a study that sets %s gets: %v", c.key, err)
		}
	}
}

func TestTheHostsPoolForNativeIOIsALimitOfTheSetup(t *testing.T) {
	file := filepath.Join(t.TempDir(), "aio-max-nr")
	if err := os.WriteFile(file, []byte("65536\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	s := IOSettings{Cache: "none", DiskIO: NativeIO}
	fits, over := s.checkNativeIO(file, make([]node.Demand, 32)), s.checkNativeIO(file, make([]node.Demand, 33))
	if len(fits) != 0 || len(over) != 1 || over[0].Commands[0] != "sudo sysctl fs.aio-max-nr=1048576" {
		t.Errorf("32 guests get %v, and 33 get %v", fits, over)
	}
	var missing missingIO
	full := errors.New("Unable to use native AIO: failed to create linux AIO context")
	if _, ok := errors.AsType[*platform.Limit](s.noteFailure(full, s.forGuest(1, true, &missing), &missing)); !ok {
		t.Error("a host that runs out as a guest starts is not taken for a limit")
	}
}
