package appliance

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestAGuestTakesTheMTUThatDHCPOffers(t *testing.T) {
	programs := t.TempDir()
	if err := os.Symlink("/bin/echo", filepath.Join(programs, "busybox")); err != nil {
		t.Fatal(err)
	}
	for offered, want := range map[string]bool{"mtu=1400": true, "router=10.0.0.1": false} {
		script := exec.Command("/bin/sh", "files/dhcp.sh", "bound")
		script.Env = []string{"PATH=" + programs, "interface=eth0", "ip=10.0.0.5", "mask=24", offered}
		did, err := script.CombinedOutput()
		if err != nil || strings.Contains(string(did), "ip link set eth0 mtu") != want {
			t.Errorf("with %s: %v, after:\n%s", offered, err, did)
		}
	}
}
