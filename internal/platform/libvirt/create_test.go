package libvirt

import (
	"testing"
	"time"

	rpc "github.com/digitalocean/go-libvirt"

	"tilemark/internal/platform/vm"
)

func TestOnlyAKVMGuestThatNeverWroteCountsAsHung(t *testing.T) {
	// The answer has five 64-bit counters, of which the third is the write requests.
	wrote := func(requests uint32) fakeAnswer {
		return fakeAnswer{result: xdrWords(0, 9, 0, 9, 0, requests, 0, 0, 0, 0)}
	}
	for name, c := range map[string]struct {
		stats          fakeAnswer
		booting        time.Duration
		emulated, hung bool
	}{
		"no write in 4 minutes": {stats: wrote(0), booting: 4 * time.Minute, hung: true},
		"no write in 2 minutes": {stats: wrote(0), booting: 2 * time.Minute},
		"slow, but writing":     {stats: wrote(1), booting: 9 * time.Minute},
		"emulated":              {stats: wrote(0), booting: 9 * time.Minute, emulated: true},
		"libvirt cannot say":    {stats: fails(rpc.ErrOperationTimeout, "busy"), booting: 4 * time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			daemon := newFakeDaemon()
			daemon.always(procBlockStats, c.stats)
			g := &guest{Guest: &vm.Guest{Name: "guest"}, home: daemon.host("qemu:///system")}
			defer g.home.disconnect()
			g.described.Emulated = c.emulated
			if got := g.hung(t.Context(), c.booting); got != c.hung {
				t.Errorf("hung is %v", got)
			}
		})
	}
}
