package iofilter

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

const owedWrites = "may be only in the cache"

func backOnFlash() Chain {
	return Chain{{"cache", &Cache{On: "flash", Mode: WriteBack, Size: 2 * pageSize}}}
}

// crashed leaves a disk with O and P, and A in its cache alone. "older" is a copy of the disk from before P,
// and "older.flash" of the cache from before A.
func crashed(t *testing.T) {
	t.Chdir(t.TempDir())
	shell(t, "mkdir state elsewhere")
	start(t, smallSource, nil).put('O', 0).stop()
	s := start(t, Source{Path: "disk", Folder: "state"}, backOnFlash()).put('P', pageSize)
	shell(t, "cp disk older")
	s.expect(0, 2*pageSize).expect(0, 3*pageSize).put('Q', 3*pageSize) // which evicts P
	shell(t, "cp flash older.flash")
	s.put('A', 3*pageSize).kill()
}

func TestAnOwedDiskIsFoundUnderAnyNameAndState(t *testing.T) {
	for name, c := range map[string]struct {
		script, disk string
		labelled     bool
	}{
		"as it was":          {"true", "disk", false},
		"state removed":      {"rm state/*", "disk", false},
		"renamed":            {"mv disk new", "new", false},
		"renamed by copying": {"cp disk new; rm disk", "new", false},
		"copied back":        {"cp disk t; mv t disk", "disk", false},
		"moved with a note":  {"mkdir sub; mv disk disk.owed sub", "sub/disk", false},
		"moved alone":        {"mkdir sub; mv disk sub/new", "sub/new", true},
	} {
		t.Run(name, func(t *testing.T) {
			crashed(t)
			if c.labelled {
				needLabels(t)
			} else {
				unlabel("disk")
			}
			shell(t, c.script)
			for _, state := range []string{"", "elsewhere"} {
				for _, chain := range []Chain{nil, backOn(""), mirrorTo("")} {
					expectRefusal(t, Source{Path: c.disk, Folder: state}, chain, owedWrites)
				}
			}
			start(t, Source{Path: c.disk}, backOnFlash()).expect('A', 3*pageSize).expect('P', pageSize).stop()
			start(t, Source{Path: c.disk, Folder: "state"}, nil).expect('A', 3*pageSize).stop()
			expectNothingAside(t)
		})
	}
}

func TestACacheIsNotWrittenBackToAnotherDisk(t *testing.T) {
	for name, c := range map[string]struct{ script, disk, reason string }{
		"a blank":           {"dd if=/dev/zero of=disk bs=65536 count=4", "disk", "a blank or an older copy"},
		"an older copy":     {"cp older disk", "disk", "a blank or an older copy"},
		"a copy":            {"cp disk copy", "copy", "that disk is"},
		"newer writes":      {"echo new | dd of=disk bs=1 seek=200000 conv=notrunc", "disk", "data at byte 196608"},
		"an older cache":    {"cp older.flash flash", "disk", "an older copy; put the right one back"},
		"a missing cache":   {"rm flash", "disk", "which is missing"},
		"a cache cut short": {"dd if=/dev/null of=flash bs=1 seek=5000", "disk", "cut short"},
	} {
		t.Run(name, func(t *testing.T) {
			crashed(t)
			shell(t, c.script)
			expectRefusal(t, Source{Path: c.disk, Folder: "state"}, backOnFlash(), c.reason)
		})
	}
}

func TestSwappedCachesAreRefused(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range []string{"a", "b"} {
		start(t, Source{Path: name, Size: smallDisk}, backOn("")).put(name[0], 0).kill()
	}
	const swap = "mv a.cache t; mv b.cache a.cache; mv t b.cache"
	shell(t, swap)
	expectRefusal(t, Source{Path: "a"}, backOn(""), "is another cache")
	shell(t, swap)
	start(t, Source{Path: "a"}, backOn("")).expect('a', 0).stop()
	start(t, Source{Path: "b"}, backOn("")).expect('b', 0).stop()
}

func TestCopiesOfAnOwedDiskAndOfItsFolder(t *testing.T) {
	crashed(t)
	shell(t, "cp disk copy; mkdir all part; cp -a disk disk.owed flash state all; cp -a disk flash part")
	start(t, Source{Path: "copy"}, nil).expectLog("looks like a copy").stop()
	for _, folder := range []string{"all", "part"} {
		start(t, Source{Path: folder + "/disk"}, backOn(folder+"/flash")).expect('A', 3*pageSize).stop()
		expectRefusal(t, smallSource, nil, owedWrites)
	}
	start(t, smallSource, backOnFlash()).expect('A', 3*pageSize).stop()
}

func TestWritesAreGivenUpByRemovingTheNotes(t *testing.T) {
	crashed(t)
	needLabels(t)
	shell(t, "rm disk.owed state/disk.owed")
	start(t, smallSource, nil).expectLog("may lack its latest writes").put('N', 3*pageSize).stop()
	expectRefusal(t, smallSource, backOnFlash(), "has other data")
}

func TestADeviceThatIsOwedIsFoundWithoutItsState(t *testing.T) {
	loop := loopDevice(t, smallDisk)
	t.Chdir(t.TempDir())
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	shell(t, "mkdir state elsewhere")
	chain := append(backOnFlash(), mirrorTo("replica")...)
	start(t, Source{Path: loop, Folder: "state"}, chain).put('A', 0).kill()
	expectRefusal(t, Source{Path: loop}, nil, owedWrites)
	start(t, Source{Path: loop, Folder: "elsewhere"}, chain).expect('A', 0).stop()
	expectInFile(t, "replica", 'A', 0)
	overwrite(t, loop, 0, 0)
	expectRefusal(t, Source{Path: loop, Folder: "state"}, mirrorTo("replica"), "may be all that is left")
	if strays, _ := filepath.Glob(loop + ".*"); len(strays) > 0 {
		t.Errorf("it has left %v", strays)
	}
}

// A start writes the store, the notes and the label in turn, and an end removes them in turn.
func TestACrashAmongTheNotesLeavesADiskThatOpens(t *testing.T) {
	for _, script := range []string{"true", "rm disk.owed", "rm state/disk.owed", "rm disk.owed state/disk.owed"} {
		t.Chdir(t.TempDir())
		shell(t, "mkdir state")
		source := Source{Path: "disk", Size: smallDisk, Folder: "state"}
		start(t, source, nil).put('O', 0).stop()
		start(t, source, backOnFlash()).kill()
		unlabel("disk")
		shell(t, script)
		start(t, source, backOnFlash()).expect('O', 0).stop()
		start(t, source, nil).stop()
	}
}

func TestACacheOfTheFirstFormatIsWrittenBack(t *testing.T) {
	t.Chdir(t.TempDir())
	disk, store := Disk{path: "disk"}.fullName(), make([]byte, 4*pageSize)
	copy(store, fmt.Sprintf("tilemark cache 1\n"+`{"disk":%q,"size":262144,"slots":2}`, disk))
	binary.LittleEndian.PutUint64(store[65536:], 1)
	binary.LittleEndian.PutUint64(store[65544:], 4)
	copy(store[131072:], block('A'))
	copy(store[196608:], block('B'))
	must(t, errors.Join(os.WriteFile("disk.cache", store, 0o600), os.WriteFile("disk", make([]byte, smallDisk), 0o600),
		os.WriteFile("disk.owed", []byte("tilemark note 1\n"+disk+".cache\n"), 0o600)))
	overwrite(t, "disk", 'O', 0)
	start(t, Source{Path: "second", Size: smallDisk}, Chain{{"cache", &Cache{On: "clean", Mode: WriteThrough}}}).stop()
	for _, chain := range []Chain{nil, backOn("clean"), backOn("new")} {
		expectRefusal(t, smallSource, chain, owedWrites)
	}
	start(t, smallSource, backOn("")).expect('A', 0).expect('B', 3*pageSize).stop()
	start(t, smallSource, nil).expect('A', 0).expect('B', 3*pageSize).stop()
	expectInFile(t, keptAside(t), 'O', 0)
}
