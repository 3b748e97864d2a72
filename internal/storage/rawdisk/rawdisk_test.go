package rawdisk

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expectError(t *testing.T, err error, text string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(err), text) {
		t.Errorf("got %v, and not %q", err, text)
	}
}

func newFile(t *testing.T, size int64) string {
	path := filepath.Join(t.TempDir(), "disk")
	must(t, errors.Join(os.WriteFile(path, nil, 0o600), os.Truncate(path, size)))
	return path
}

func TestClaimTakesNothingButABlockDevice(t *testing.T) {
	path := newFile(t, 0)
	must(t, errors.Join(os.WriteFile(path, []byte("mine"), 0o600), os.Symlink(path, path+".link")))
	for _, name := range []string{path, path + ".link", filepath.Dir(path)} {
		_, _, err := Claim(name, []string{name})
		expectError(t, err, "did not create")
	}
	if content, _ := os.ReadFile(path); string(content) != "mine" {
		t.Error("the file has changed")
	}
}

func TestOnlyOneHasAFileOpen(t *testing.T) {
	path := newFile(t, 100)
	file, size, err := OpenAlone(path)
	if must(t, err); size != 100 {
		t.Errorf("the size is %d", size)
	}
	_, _, err = OpenAlone(path)
	expectError(t, err, "in use")
	must(t, file.Close())
	file, _, err = OpenAlone(path)
	must(t, errors.Join(err, file.Close()))
}

func TestScratchHasNoNameAndOnlyGrows(t *testing.T) {
	folder := t.TempDir()
	file, err := Scratch(folder)
	must(t, err)
	defer file.Close()
	must(t, errors.Join(Reserve(file, 8192), Reserve(file, 10), grow(file, 10)))
	info, err := file.Stat()
	must(t, err)
	if left, _ := os.ReadDir(folder); len(left) > 0 || info.Size() != 8192 {
		t.Errorf("the folder has %v, and the file %d bytes", left, info.Size())
	}
}

func TestWhatRealToolsMakeIsNotBlank(t *testing.T) {
	for what, command := range map[string]string{
		"ext4": "mke2fs -q -F -t ext4 $0", "FAT": "mkfs.vfat $0", "swap": "mkswap $0",
		"GPT": "echo label:gpt | sfdisk -q $0", "partition table": "echo label:dos | sfdisk -q $0", "qcow2": "qemu-img create -q -f qcow2 $0 1M",
	} {
		t.Run(what, func(t *testing.T) {
			path := newFile(t, 8<<20)
			if output, err := exec.Command("sh", "-c", command, path).CombinedOutput(); err != nil {
				t.Skipf("%v: %s", err, output)
			}
			file, size, err := OpenAlone(path)
			must(t, err)
			defer file.Close()
			expectError(t, Blank("it", file, size), what)
		})
	}
}

func TestSignaturesAtTheEndAreFound(t *testing.T) {
	const raid, mib = "\xfc\x4e\x2b\xa9", 1 << 20
	for _, c := range []struct {
		size, at    int64
		magic, what string
	}{
		{mib + 512, mib, "EFI PART", "GPT"},
		{mib + 4096 + 512, mib - 4096, raid, "RAID"},
		{mib + 20480, mib - 65536, raid, "RAID"},
	} {
		disk := make([]byte, c.size)
		must(t, Blank("it", bytes.NewReader(disk), c.size))
		copy(disk[c.at:], c.magic)
		expectError(t, Blank("it", bytes.NewReader(disk), c.size), c.what)
	}
	expectError(t, Blank("it", bytes.NewReader(nil), mib), "looking for data")
}

func TestEverySignatureLiesWithinTheMargins(t *testing.T) {
	const size = 1<<30 + 512
	for _, s := range signatures {
		for _, at := range s.places(size) {
			if at+int64(len(s.magic)) > Margin && at < size-Margin {
				t.Errorf("our own data could be taken for %s", s.what)
			}
		}
	}
}

func TestADeviceMustBeNamedBlankAndFree(t *testing.T) {
	path := newFile(t, 16<<20)
	output, err := exec.Command("losetup", "--find", "--show", path).Output()
	if err != nil {
		t.Skip("there is no loop device to be had:", err)
	}
	loop := strings.TrimSpace(string(output))
	t.Cleanup(func() { must(t, exec.Command("losetup", "--detach", loop).Run()) })

	_, _, err = Claim(loop, []string{path})
	expectError(t, err, "name it under destroy_data")
	device, size, err := Claim(loop, []string{loop})
	if must(t, err); size != 16<<20 {
		t.Errorf("the size is %d", size)
	}
	_, _, err = Claim(loop, []string{loop})
	expectError(t, err, "mounted or in use")
	_, err = device.WriteAt([]byte("XFSB"), 0)
	must(t, errors.Join(err, Sync(device), device.Close()))
	_, _, err = Claim(loop, []string{loop})
	expectError(t, err, "holds an XFS file system")
}
