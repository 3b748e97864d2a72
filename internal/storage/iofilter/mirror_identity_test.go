package iofilter

import (
	"bytes"
	"errors"
	"os"
	"testing"
	"testing/synctest"
	"time"
)

var smallSource = Source{Path: "disk", Size: smallDisk}

// mirrored leaves a disk with A and B, its replica, a copy "older" from before B, and another disk "other".
func mirrored(t *testing.T, end func(session)) {
	t.Chdir(t.TempDir())
	start(t, Source{Path: "other", Size: smallDisk}, mirrorTo("")).put('X', 2*pageSize).stop()
	s := start(t, smallSource, mirrorTo("")).put('A', 0)
	shell(t, "cp disk older")
	end(s.put('B', pageSize))
}

var endings = map[string]func(session){"stopped": session.stop, "killed": session.kill}

func TestAWrongDiskOrReplicaIsRefused(t *testing.T) {
	const wrongDisk, wrongReplica = "may be all that is left", "is not the replica of disk"
	for name, c := range map[string]struct{ script, reason string }{
		"a new blank":        {"rm disk; dd if=/dev/zero of=disk bs=65536 count=4", wrongDisk},
		"blanked in place":   {"dd if=/dev/zero of=disk bs=65536 count=4 conv=notrunc", wrongDisk},
		"an older copy":      {"cp older disk", wrongDisk},
		"swapped disks":      {"mv disk t; mv other disk; mv t other", wrongDisk},
		"swapped replicas":   {"mv disk.mirror t; mv other.mirror disk.mirror; mv t other.mirror", wrongReplica},
		"an older replica":   {"cp older disk.mirror", wrongReplica},
		"a short other file": {"echo mine > disk.mirror", "is another file"},
		"no fingerprints":    {"rm disk.fingerprints; dd if=/dev/zero of=disk bs=65536 count=4", wrongDisk},
	} {
		for ending, end := range endings {
			t.Run(name+" "+ending, func(t *testing.T) {
				mirrored(t, end)
				shell(t, c.script)
				expectRefusal(t, smallSource, mirrorTo(""), c.reason)
			})
		}
	}
}

func TestAMirrorFollowsItsFiles(t *testing.T) {
	for name, c := range map[string]struct{ script, disk, state, to, replica string }{
		"nothing done":        {"true", "disk", "", "", "disk.mirror"},
		"replica restored":    {"rm disk; cp disk.mirror disk", "disk", "", "", "disk.mirror"},
		"both copied back":    {"for f in disk disk.mirror; do cp $f t; mv t $f; done", "disk", "", "", "disk.mirror"},
		"both renamed":        {"mv disk new; mv disk.mirror new.mirror", "new", "", "", "new.mirror"},
		"renamed by copying":  {"cp disk new; rm disk", "new", "", "disk.mirror", "disk.mirror"},
		"replica moved":       {"mkdir far; cp disk.mirror far; rm disk.mirror", "disk", "", "far", "far/disk.mirror"},
		"folder moved":        {"mkdir sub; mv disk* sub", "sub/disk", "", "", "sub/disk.mirror"},
		"folder copied":       {"mkdir sub; cp -a disk* sub", "sub/disk", "", "", "sub/disk.mirror"},
		"another state":       {"mkdir state", "disk", "state", "disk.mirror", "disk.mirror"},
		"the replica blanked": {": > disk.mirror", "disk", "", "", "disk.mirror"},
		"the replica removed": {"rm disk.mirror", "disk", "", "", "disk.mirror"},
	} {
		t.Run(name, func(t *testing.T) {
			mirrored(t, session.kill)
			shell(t, c.script)
			source := Source{Path: c.disk, Folder: c.state}
			start(t, source, mirrorTo(c.to)).expect('B', pageSize).put('C', 0).stop()
			expectInFile(t, c.replica, 'B', pageSize)
			expectInFile(t, c.replica, 'C', 0)
			start(t, source, mirrorTo(c.to)).stop()
			if name == "folder copied" {
				start(t, smallSource, mirrorTo("")).expect('A', 0).stop()
				expectNothingAside(t)
			}
		})
	}
}

func TestALostReplicaIsReported(t *testing.T) {
	mirrored(t, session.stop)
	shell(t, "rm disk.mirror")
	start(t, smallSource, mirrorTo("")).expectLog("the replica is missing").stop()
	shell(t, ": > disk.mirror")
	s := start(t, smallSource, mirrorTo("")).expectLog("the replica is blank").catchUp()
	shell(t, "rm disk.mirror")
	s.put('C', 0)
	eventually(t, "it is behind", func() bool { return s.counts.Tally().Behind == smallDisk })
	must(t, s.Close())
	s.expectLog("the replica is behind")
}

func TestADiskServedWithoutItsMirrorIsStillKnown(t *testing.T) {
	mirrored(t, session.stop)
	start(t, smallSource, nil).expectLog("falls behind").put('C', 0).put('D', pageSize).kill()
	shell(t, "mv disk t; mv disk.mirror disk; mv t disk.mirror")
	expectRefusal(t, smallSource, mirrorTo(""), "is not the replica")
	shell(t, "mv disk t; mv disk.mirror disk; mv t disk.mirror")
	start(t, smallSource, mirrorTo("")).stop()
	expectInFile(t, "disk.mirror", 'D', pageSize)
}

func TestAReplacedDiskStaysInDoubtAfterAStartWithoutTheMirror(t *testing.T) {
	mirrored(t, session.stop)
	shell(t, "cp older disk; mkdir state")
	start(t, smallSource, nil).expectLog("not the disk that was mirrored").put('C', 0).stop()
	expectRefusal(t, smallSource, mirrorTo(""), "may be all that is left")
	expectRefusal(t, Source{Path: "disk", Folder: "state"}, mirrorTo(""), "may be all that is left")
	shell(t, "mv disk.mirror away")
	start(t, smallSource, mirrorTo("")).stop()
	expectInFile(t, "disk.mirror", 'C', 0)
}

func TestACopyFromBeforeZeroesWereWrittenIsRefused(t *testing.T) {
	mirrored(t, session.stop)
	s := start(t, smallSource, mirrorTo(""))
	shell(t, "cp disk older")
	for range 2 * mostSums { // which withdraws the samples of B
		must(t, s.Write(block(0), pageSize))
	}
	s.stop()
	shell(t, "cp older disk")
	expectRefusal(t, smallSource, mirrorTo(""), "may be all that is left")
}

func TestWhatOthersWroteToAReplicaIsKept(t *testing.T) {
	mirrored(t, session.stop)
	overwrite(t, "disk.mirror", 'Y', 3*pageSize)
	s := start(t, smallSource, mirrorTo("")).put('C', 3*pageSize)
	s.stop()
	s.expectLog("kept_in")
	expectInFile(t, "disk.mirror", 'C', 3*pageSize)
	expectInFile(t, keptAside(t), 'Y', 3*pageSize)
}

// slowAtStart holds up the comparison of a replica's first region.
type slowAtStart struct{ Filter }

func (s slowAtStart) Read(p []byte, offset int64) error {
	if offset == 0 {
		time.Sleep(time.Second)
	}
	return s.Filter.Read(p, offset)
}

func TestAWriteAheadOfTheComparisonKeepsWhatItReplaces(t *testing.T) {
	t.Chdir(t.TempDir())
	const size = regionSize + Block
	synctest.Test(t, func(t *testing.T) {
		disk := testDisk(size)
		disk.Temporary, disk.Folder, disk.file = false, ".", &File{}
		second := newMemory(append(make([]byte, regionSize), block('Y')...), &fuse{})
		m := newMirror(disk, replica{open: slowAtStart{second}}, newMemory(make([]byte, size), &fuse{}))
		synctest.Wait()
		must(t, m.Write(block('C'), regionSize))
		if !bytes.HasSuffix(second.content(), block('C')) {
			t.Error("the write returned before the replica had it")
		}
		must(t, m.Close())
	})
	expectInFile(t, keptAside(t), 'Y', regionSize)
}

func TestAnExportThatComesBackIsChecked(t *testing.T) {
	t.Chdir(t.TempDir())
	const size = 2 * regionSize
	at, source := socketAddress(t), Source{Path: "disk", Size: size}
	chain := Chain{{"mirror", &Mirror{To: at.String(), DestroyData: []string{at.String()}}}}
	server := export(t, at, newMemory(make([]byte, size), &fuse{}))
	s := start(t, source, chain).catchUp().put('A', 0)

	server.Close()
	s.put('B', regionSize)
	emptied := newMemory(make([]byte, size), &fuse{})
	server = export(t, at, emptied)
	s.catchUp().expectLog("the replica is blank")
	if !bytes.HasPrefix(emptied.content(), block('A')) {
		t.Error("an export that came back blank got only what was written meanwhile")
	}

	s.put('B', regionSize)
	server.Close()
	s.put('B', regionSize)
	others := noise(seeded(1), size)
	foreign := newMemory(others, &fuse{})
	server = export(t, at, foreign)
	eventually(t, "it is refused, and all counts as behind", func() bool {
		return s.log.has("is not the replica") && s.counts.Tally().Behind == size
	})
	s.put('C', regionSize)
	server.Close()
	if !bytes.Equal(foreign.content(), others) {
		t.Error("another disk's export was written to")
	}

	blank := newMemory(make([]byte, size), &fuse{})
	server = export(t, at, blank)
	s.stop()
	if disk, _ := os.ReadFile("disk"); !bytes.Equal(blank.content(), disk) {
		t.Error("a blank export was called caught up, and lacks data")
	}

	shell(t, "dd if=/dev/zero of=disk bs=1048576 count=2")
	expectRefusal(t, source, chain, "may be all that is left")
	server.Close()
	expectRefusal(t, source, chain, "may be all that is left")
	export(t, at, blank)
	shell(t, "rm disk*")
	expectRefusal(t, source, chain, "may be all that is left")
	if !bytes.HasPrefix(blank.content(), block('A')) {
		t.Error("the export has lost its data")
	}
}

func TestAMirrorOfTheFirstFormatCatchesUp(t *testing.T) {
	t.Chdir(t.TempDir())
	disk := Disk{path: "disk"}.fullName()
	must(t, errors.Join(
		os.WriteFile("disk.mirrored", []byte("tilemark note 1\n"+disk+"\n"+disk+".mirror\n"), 0o600),
		os.WriteFile("disk", make([]byte, smallDisk), 0o600),
		os.WriteFile("disk.mirror", make([]byte, smallDisk), 0o600)))
	overwrite(t, "disk.mirror", 'O', 0)
	expectRefusal(t, smallSource, mirrorTo(""), "may be all that is left")

	overwrite(t, "disk", 'A', 0)
	overwrite(t, "disk", 'B', 3*pageSize)
	start(t, smallSource, mirrorTo("")).expect('A', 0).stop()
	shell(t, "cmp disk disk.mirror")
	expectInFile(t, keptAside(t), 'O', 0)
	overwrite(t, "disk", 'O', 0)
	expectRefusal(t, smallSource, mirrorTo(""), "may be all that is left")
}

func TestADiskThatIsReplacedInUseFailsItsFlush(t *testing.T) {
	t.Chdir(t.TempDir())
	s := start(t, smallSource, nil).put('A', 0)
	shell(t, "cp disk t; mv t disk")
	if errors.Join(s.Write(block('B'), 0), s.Flush()) == nil || s.Close() == nil {
		t.Error("a write that will be lost was flushed")
	}
}
