//go:build accept && linux

package accept

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/vmware/govmomi/ovf/importer"
	"github.com/vmware/govmomi/vmdk"

	"tilemark/internal/platform"
	"tilemark/internal/platform/vsphere/vspheretest"
)

// unpackOVA reads one with govmomi's parsers, and returns its disk.
func unpackOVA(t *testing.T, ova string) (disk string) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	reader := importer.Importer{Archive: &importer.TapeArchive{Path: ova}}
	descriptor, err := importer.ReadOvf("*.ovf", reader.Archive)
	must(err)
	envelope, err := importer.ReadEnvelope(descriptor)
	must(errors.Join(err, reader.ReadManifest("*.ovf")))
	_, err = envelope.ToConfigSpec()
	must(err)
	folder := t.TempDir()
	for name, sum := range reader.Manifest {
		file, _, err := reader.Archive.Open(name)
		must(err)
		content, err := io.ReadAll(file)
		must(errors.Join(err, file.Close(), os.WriteFile(filepath.Join(folder, name), content, 0o600)))
		if sum.Algorithm != "SHA256" || sum.Checksum != fmt.Sprintf("%x", sha256.Sum256(content)) {
			t.Errorf("%s does not have the sum %+v", name, sum)
		}
	}
	disk = filepath.Join(folder, envelope.References[0].Href)
	info, err := vmdk.Stat(disk) // which takes only one that is stream-optimized
	must(err)
	if len(reader.Manifest) != 2 || fmt.Sprint(info.Capacity) != envelope.Disk.Disks[0].Capacity || info.Size != int64(envelope.References[0].Size) {
		t.Errorf("the manifest has %d files, and the disk is %+v", len(reader.Manifest), info)
	}
	return disk
}

// rpcTool takes the place of VMware's, since QEMU has no guestinfo. It writes what it is told to the serial port.
const rpcTool = `#!/bin/sh
case $1 in
"info-get guestinfo.tilemark.identity") echo '%s' ;;
"info-get guestinfo.tilemark.seed") echo '%s' ;;
"info-set guestinfo.tilemark."*) echo "${1#*tilemark.}" >/dev/ttyS0 ;;
*) exit 1 ;;
esac
`

// serial passes on what a guest's rpcTool is told.
type serial struct {
	tell       func(key, value string)
	unfinished []byte
}

func (s *serial) Write(p []byte) (int, error) {
	lines := bytes.Split(append(s.unfinished, p...), []byte("\n"))
	for _, line := range lines[:len(lines)-1] {
		key, value, _ := strings.Cut(strings.TrimSpace(string(line)), " ")
		s.tell(key, value)
	}
	s.unfinished = lines[len(lines)-1]
	return len(p), nil
}

// inQEMU boots the disk on ESXi's kinds of controller and card. The guest can reach nothing.
func inQEMU(t *testing.T, disk string) vspheretest.Guest {
	return func(ctx context.Context, m vspheretest.Machine) error {
		folder := t.TempDir()
		run := func(output io.Writer, words ...string) error {
			cmd := exec.CommandContext(ctx, words[0], words[1:]...)
			cmd.Dir, cmd.Stdout, cmd.Stderr = folder, output, t.Output()
			return cmd.Run()
		}
		const system = "system.raw?offset=67108864"
		if err := errors.Join(
			os.WriteFile(filepath.Join(folder, "tool"), fmt.Appendf(nil, rpcTool, m.Info["identity"], m.Info["seed"]), 0o755),
			run(nil, "qemu-img", "convert", "-f", "vmdk", "-O", "raw", disk, "system.raw"), run(nil, "qemu-img", "create", "data.raw", "8G"),
			run(nil, "debugfs", "-w", "-R", "rm /usr/bin/vmware-rpctool", system), run(nil, "debugfs", "-w", "-R", "write tool /usr/bin/vmware-rpctool", system),
		); err != nil {
			return err
		}
		network := "user,id=load,restrict=on"
		forward := func(port int) string { return fmt.Sprintf("tcp:%s:%d-:%[2]d", m.Address, port) }
		for port := platform.FirstPort - 1; port < platform.FirstPort+platform.Ports; port++ {
			if port != platform.FirstPort {
				network += ",hostfwd=" + forward(port)
			}
		}
		// QEMU accepts a connection whether or not the guest listens, so the agent's port opens once its log has a line.
		listening := sync.OnceFunc(func() {
			monitor, err := net.Dial("unix", filepath.Join(folder, "monitor"))
			if err != nil {
				t.Error(err)
				return
			}
			context.AfterFunc(ctx, func() { monitor.Close() })
			fmt.Fprintln(monitor, "hostfwd_add load", forward(platform.FirstPort))
		})
		told := &serial{tell: func(key, value string) {
			log, _ := base64.StdEncoding.DecodeString(value) // a status is none
			if m.Tell(key, value); bytes.Contains(log, []byte("agent started")) {
				listening()
			}
		}}
		return run(told, "qemu-system-x86_64", "-nodefaults", "-display", "none", "-vga", "std", "-serial", "stdio", "-monitor", "unix:monitor,server,nowait",
			"-cpu", "Nehalem", "-m", "1024",
			"-device", "pvscsi", "-drive", "if=none,id=system,format=raw,file=system.raw", "-device", "scsi-hd,drive=system,scsi-id=0",
			"-drive", "if=none,id=data,format=raw,file=data.raw", "-device", "scsi-hd,drive=data,scsi-id=1", "-netdev", network, "-device", "vmxnet3,netdev=load")
	}
}

func TestTheOVABootsUnderQEMU(t *testing.T) {
	binary, ova := build(t), filepath.Join(t.TempDir(), "appliance.ova")
	tool(t, binary, "image", "build", "--format", "ova", "--out", ova)
	v := startVCenter(t, inQEMU(t, unpackOVA(t, ova)))
	r, took := run(t, binary, 0, v.study(append(emulatedAuction, "platform.image="+ova)...)...)
	v.expectUntouched(t)
	setup := r.Summary.Setup
	if log, _ := os.ReadFile(filepath.Join(r.Dir, "nodes", "auction-1", "agent.log")); setup.Packages["open-vm-tools"] == "" || !bytes.Contains(log, []byte("agent started")) {
		t.Errorf("the log is %q, and the packages are %v", log, setup.Packages)
	}
	t.Logf("RESULT the auction passed a step on Linux %s, and the run took %v", setup.Guests[0].Facts["kernel release"], took)
}
