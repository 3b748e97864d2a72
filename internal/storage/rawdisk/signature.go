package rawdisk

import (
	"fmt"
	"io"
)

// signature is some bytes by which a format is known. A negative offset counts from the end.
type signature struct {
	what, magic string
	offsets     []int64
}

var signatures = []signature{
	{"a GPT partition table", "EFI PART", []int64{512, 4096, -512, -4096}},
	{"an NTFS file system", "NTFS    ", []int64{3}},
	{"a ReFS file system", "ReFS", []int64{3}},
	{"a partition table or a FAT file system", "\x55\xaa", []int64{510}},
	{"an ext2, ext3 or ext4 file system", "\x53\xef", []int64{1080}},
	{"an XFS file system", "XFSB", []int64{0}},
	{"a Btrfs file system", "_BHRfS_M", []int64{65600}},
	{"an F2FS file system", "\x10\x20\xf5\xf2", []int64{1024}},
	{"an EROFS file system", "\xe2\xe1\xf5\xe0", []int64{1024}},
	{"a SquashFS file system", "hsqs", []int64{0}},
	{"an ISO 9660 file system", "CD001", []int64{32769}},
	{"a UDF file system", "BEA01", []int64{32769}},
	{"a JFS file system", "JFS1", []int64{32768}},
	{"a ReiserFS file system", "ReIsEr", []int64{65588}},
	{"an OCFS2 file system", "OCFSV2", []int64{1024, 2048, 4096, 8192}},
	{"a GFS2 file system", "\x01\x16\x19\x70", []int64{65536}},
	{"an APFS container", "NXSB", []int64{32}},
	{"an HFS+ file system", "H+\x00\x04", []int64{1024}},
	{"a VMFS volume", "\x0d\xd0\x01\xc0", []int64{1 << 20}},
	{"a ZFS pool", "\x11\x7a\x0c\xb1\x7a\xda\x10\x02", []int64{256<<10 - 40, 128<<10 - 40}},
	{"a bcache or bcachefs device", "\xc6\x85\x73\xf6", []int64{4120}},
	{"a Ceph OSD", "bluestore block device", []int64{0}},
	{"an Oracle ASM disk", "ORCLDISK", []int64{32}},
	{"swap space", "SWAPSPACE2", []int64{4086, 16374, 65526}},
	{"an LVM volume", "LABELONE", []int64{0, 512, 1024, 1536}},
	{"an encrypted volume", "LUKS\xba\xbe", []int64{0}},
	{"a member of a RAID array", "\xfc\x4e\x2b\xa9", []int64{0, 4096, -8192, -65536}},
	{"a qcow2 image", "QFI\xfb", []int64{0}},
}

// places returns where to look. Formats round a disk's end down, either to 4 KiB or to their own distance from it.
func (s signature) places(size int64) (places []int64) {
	for _, offset := range s.offsets {
		if offset < 0 {
			places = append(places, size-size%4096+offset, size-size%-offset+offset)
		} else {
			places = append(places, offset)
		}
	}
	return places
}

// Blank returns nil unless a disk holds a partition table, a file system or a volume of some kind, or cannot be read.
func Blank(name string, disk io.ReaderAt, size int64) error {
	for _, s := range signatures {
		for _, offset := range s.places(size) {
			found := make([]byte, len(s.magic))
			if offset < 0 || offset+int64(len(found)) > size {
				continue
			}
			if _, err := disk.ReadAt(found, offset); err != nil {
				return fmt.Errorf("looking for data on %s: %w", name, err)
			}
			if string(found) == s.magic {
				return fmt.Errorf("%s holds %s, so it is not written to, whatever destroy_data says; "+
					"if you are sure, clear it with wipefs", name, s.what)
			}
		}
	}
	return nil
}
