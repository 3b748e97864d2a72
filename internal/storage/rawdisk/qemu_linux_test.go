package rawdisk

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestAnImageHasOneWriterAmongUsAndQEMU(t *testing.T) {
	if _, err := exec.LookPath("qemu-io"); err != nil {
		t.Skip("qemu-io is not installed")
	}
	image := filepath.Join(t.TempDir(), "image")
	if err := os.WriteFile(image, make([]byte, 1<<16), 0o600); err != nil {
		t.Fatal(err)
	}
	file, _, err := OpenAlone(image)
	if err != nil {
		t.Fatal(err)
	}
	said, err := exec.Command("qemu-io", "-f", "raw", "-c", "write 0 512", image).CombinedOutput()
	if err == nil || !strings.Contains(string(said), "lock") {
		t.Errorf("QEMU was not kept from writing: %v: %s", err, said)
	}
	if said, err := exec.Command("qemu-img", "info", "-f", "raw", image).CombinedOutput(); err != nil {
		t.Errorf("QEMU was kept from reading: %v: %s", err, said)
	}
	file.Close()

	qemu := exec.Command("qemu-io", "-f", "raw", image)
	commands, _ := qemu.StdinPipe()
	prompts, _ := qemu.StdoutPipe()
	if err := qemu.Start(); err != nil {
		t.Fatal(err)
	}
	defer qemu.Wait() //nolint:errcheck // it ends with its input
	defer commands.Close()
	if _, err := prompts.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	if _, _, err := OpenAlone(image); err == nil || !strings.Contains(err.Error(), "in use") {
		t.Errorf("an image that QEMU writes to gave %v", err)
	}
}
