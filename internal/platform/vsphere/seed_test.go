package vsphere

import (
	"bytes"
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"tilemark/internal/node"
	"tilemark/internal/platform/payload"
)

// toLoader connects to the appliance's own script, whose files are all in a folder.
func toLoader(t *testing.T, folder string) net.Conn {
	script, err := os.ReadFile("../../appliance/files/load.sh")
	listener, unbound := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err := errors.Join(err, unbound); err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	ours, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	theirs, err := listener.AcceptTCP()
	if err != nil {
		t.Fatal(err)
	}
	defer theirs.Close()
	socket, err := theirs.File()
	if err != nil {
		t.Fatal(err)
	}
	defer socket.Close()
	loader := exec.Command("sh", "-c", strings.NewReplacer("/run/", "", "/etc/tilemark/", "").Replace(string(script)))
	loader.Dir, loader.Stdin, loader.Stdout = folder, socket, socket
	if err := loader.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = loader.Wait() }) // its answer says how it went
	return ours
}

func TestTheLoaderTakesOnlyItsOwnKeyAndSeed(t *testing.T) {
	if _, err := exec.LookPath("openssl"); err != nil && os.Getenv("CI") == "" {
		t.Skip(err)
	}
	identity := node.Identity{Run: "r", Node: "n", Key: []byte("private")}
	sealed, key := seal(identity)
	_, otherKey := seal(identity)
	own, err := seedOf(payload.Static("seed.go"))
	if err != nil {
		t.Fatal(err)
	}
	size, _, _ := strings.Cut(own.proof, " ")
	for refusal, c := range map[string]struct{ key, proof string }{
		"":                           {key, own.proof},
		"does not open the identity": {otherKey, own.proof},
		"is not the one":             {key, size + " " + strings.Repeat("0", 64)},
	} {
		folder := t.TempDir()
		for name, content := range map[string]string{"sealed": sealed, "seed": c.proof, "packages": "a 1"} {
			if err := os.WriteFile(filepath.Join(folder, name), []byte(content+"\n"), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		conn := toLoader(t, folder)
		if !greeted(conn) {
			t.Error("the loader did not greet")
		}
		packages, err := own.send(t.Context(), conn, c.key)
		opened, _ := os.ReadFile(filepath.Join(folder, "identity"))
		_, absent := os.Stat(filepath.Join(folder, "start"))
		if refusal == "" && (err != nil || absent != nil || string(packages) != "a 1\n" || !bytes.Equal(opened, payload.InGuest(identity).Line())) {
			t.Errorf("it answered %q, %v, and opened %q", packages, err, opened)
		} else if refusal != "" && (err == nil || !strings.Contains(err.Error(), refusal) || absent == nil || opened != nil) {
			t.Errorf("got %v and %q, want %q", err, opened, refusal)
		}
	}
}
