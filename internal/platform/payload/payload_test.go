//go:build linux

package payload_test

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"tilemark/internal/platform/payload"
)

// With cgo this test's binary links the C library, and so takes the path through the loader.
func TestTheProgramRunsFromItsArchive(t *testing.T) {
	program, err := payload.Own()
	if err != nil {
		t.Fatal(err)
	}
	archive, err := program.Archive("bin/", payload.File{Name: "bin/"}, payload.File{Name: "odd", Content: []byte("x")})
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	whole, _ := io.ReadAll(archive)
	unpack := exec.Command("tar", "-xf", "-", "-C", dir)
	unpack.Stdin = bytes.NewReader(whole)
	if said, err := unpack.CombinedOutput(); err != nil || int64(len(whole)) != archive.Size || archive.Size%2048 != 0 {
		t.Fatalf("%d bytes, declared as %d: %v %s", len(whole), archive.Size, err, said)
	}
	command := program.Command(func(name string) string { return filepath.Join(dir, "bin", name) })
	if said, err := exec.Command(command[0], append(command[1:], "-test.list=.")...).CombinedOutput(); err != nil || !strings.Contains(string(said), t.Name()) {
		t.Errorf("%q: %v %s", command, err, said)
	}
}

func TestNodesOfAnotherArchitectureNeedItsBuildBesideTheProgram(t *testing.T) {
	if err := payload.CheckMachine("Linux", "riscv64"); err == nil || !strings.Contains(err.Error(), "TILEMARK_ARCH=riscv64") {
		t.Error(err)
	}
	t.Setenv("TILEMARK_ARCH", "riscv64")
	if err := payload.CheckMachine("Linux", "riscv64"); err != nil {
		t.Error(err)
	}
	self, _ := os.Executable()
	beside := filepath.Join(filepath.Dir(self), "tilemark-linux-riscv64")
	if _, err := payload.Find(); err == nil || !strings.Contains(err.Error(), beside) {
		t.Error(err)
	}
	if err := os.Symlink(self, beside); err != nil {
		t.Fatal(err)
	}
	defer os.Remove(beside)
	if _, err := payload.Find(); err == nil || !strings.Contains(err.Error(), "not built with GOARCH=riscv64") {
		t.Error(err)
	}
}
