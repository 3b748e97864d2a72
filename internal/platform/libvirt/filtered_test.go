package libvirt

import (
	"net"
	"testing"

	"tilemark/internal/storage/iofilter"
	"tilemark/internal/storage/iofilter/nbd"
	"tilemark/internal/storage/rawdisk"
)

func TestAGuestEndsWhenItsMirrorLosesItsReplica(t *testing.T) {
	const size = 1 << 20
	blank := func() *iofilter.File {
		file, err := rawdisk.Scratch(t.TempDir())
		if err != nil || file.Truncate(size) != nil {
			t.Fatal("there is no scratch file:", err)
		}
		return iofilter.NewFile(file, 0, false)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var server nbd.Server
	replica := blank()
	defer replica.Close()
	server.Add("replica", size, replica)
	server.Listen(listener)
	defer server.Close()

	to, ended := "nbd://"+listener.Addr().String()+"/replica", 0
	chain := iofilter.Chain{{Kind: "mirror", Settings: &iofilter.Mirror{To: to, DestroyData: []string{to}}}}
	d := &filteredDisk{endGuest: func() { ended++ }}
	disk := iofilter.Disk{Name: "disk", Size: size, Folder: t.TempDir(), Temporary: true, Counts: &d.counts}
	if d.Filter, err = chain.Attach(disk, blank()); err != nil {
		t.Fatal(err)
	}
	defer d.Close()
	if err := d.Write([]byte("mirrored"), 0); err != nil || ended != 0 || d.unmirrored() {
		t.Fatalf("with its replica, a write gave %v, and the guest was ended %d times", err, ended)
	}
	server.Close()
	for range 2 {
		_ = d.Write([]byte("alone"), 0) // the guest's end is what counts
	}
	if ended != 1 || !d.unmirrored() {
		t.Errorf("without its replica, the guest was ended %d times", ended)
	}
}
