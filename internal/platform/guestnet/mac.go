package guestnet

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"

	"tilemark/internal/platform/lease"
)

// series names a series of MAC addresses, which one allocator at a time draws on.
//
// A series that is not in use is an empty file in the user's cache. An allocator takes it by removing that file, which
// only one process can do, and puts it back once its last guest is gone. So the next run gets the same MAC addresses,
// and with them the same DHCP leases. A run that is killed never puts its series back, since its guests may live on.
type series string

// mac returns the address of one card of the guest in a slot.
func (s series) mac(scope Scope, slot, card int) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %d %d", s, thisMachine(), scope, slot, card))
	const locallyAdministered = 0x0a
	return net.HardwareAddr(append([]byte{locallyAdministered}, sum[:5]...)).String()
}

// thisMachine keeps apart two machines or containers whose caches were copied from one.
var thisMachine = sync.OnceValue(func() string {
	name, _ := os.Hostname() // only Linux has more to go by
	return name + " " + lease.ThisProcess().Machine
})

// seriesStore is the folder of the series that are not in use. It is empty if the user has no cache.
type seriesStore string

func userStore() seriesStore {
	cache, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	return seriesStore(filepath.Join(cache, "tilemark", "macs"))
}

func (store seriesStore) path(s series) string { return filepath.Join(string(store), string(s)) }

// unused returns the series in the order in which take tries them, which starts with the preferred one.
func (store seriesStore) unused(preferred series) (all []series) {
	entries, _ := os.ReadDir(string(store)) // it is not there before the first run
	for _, entry := range entries {
		if s := series(entry.Name()); s == preferred {
			all = append([]series{s}, all...)
		} else {
			all = append(all, s)
		}
	}
	return all
}

// take returns a series that nobody else has.
func (store seriesStore) take(preferred series) series {
	for _, s := range store.unused(preferred) {
		if os.Remove(store.path(s)) == nil {
			return s
		}
	}
	return series(rand.Text())
}

func (store seriesStore) putBack(s series) error {
	if store == "" {
		return errors.New("there is no cache")
	}
	err := os.MkdirAll(string(store), 0o755)
	if err != nil {
		return err
	}
	return os.WriteFile(store.path(s), nil, 0o644)
}
