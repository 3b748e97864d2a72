package iofilter

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const smallDisk = 4 * pageSize

func checksums(t *testing.T) map[string][32]byte {
	sums := map[string][32]byte{}
	must(t, filepath.WalkDir(".", func(path string, _ os.DirEntry, err error) error {
		content, _ := os.ReadFile(path) // a folder or a broken link has none
		sums[path] = sha256.Sum256(content)
		return err
	}))
	return sums
}

// expectRefusal checks too that nothing in the working folder has changed, come or gone.
func expectRefusal(t *testing.T, source Source, chain Chain, reason string) {
	t.Helper()
	before := checksums(t)
	s, err := serve(source, chain)
	if err == nil {
		must(t, s.Close())
	}
	if err == nil || !strings.Contains(err.Error(), reason) {
		t.Errorf("%+v with %v gave %v, and not %q", source, chain, err, reason)
	}
	if after := checksums(t); !maps.Equal(before, after) {
		t.Errorf("%+v with %v changed files", source, chain)
	}
}

func backOn(place string) Chain   { return Chain{{"cache", &Cache{On: place, Mode: WriteBack}}} }
func mirrorTo(place string) Chain { return Chain{{"mirror", &Mirror{To: place}}} }

// fill leaves flushed data in a disk's first page. With crash, its files are closed as they would be by kill -9.
func fill(t *testing.T, source Source, chain Chain, crash bool) []byte {
	t.Helper()
	s, err := serve(source, chain)
	must(t, err)
	data := noise(seeded(7), 5000)
	must(t, errors.Join(s.Write(data, 0), s.Flush()))
	if c, _ := s.Filter.(*cache); crash {
		must(t, errors.Join(c.store.file.Close(), c.next.Close()))
	} else {
		must(t, s.Close())
	}
	return data
}

func expectData(t *testing.T, source Source, chain Chain, data []byte) {
	t.Helper()
	s, err := serve(source, chain)
	must(t, err)
	must(t, s.Close())
	if content, _ := os.ReadFile(source.Path); !bytes.HasPrefix(content, data) {
		t.Error("flushed data has been lost")
	}
}

func TestForeignFilesAreNeverWrittenTo(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, errors.Join(os.WriteFile("thesis", noise(seeded(1), smallDisk), 0o600), os.WriteFile("empty", nil, 0o600),
		os.Symlink("thesis", "link"), os.Link("thesis", "hard"), os.Symlink("nowhere", "broken")))
	targets := []string{"thesis", "empty", "link", "hard", "broken"}
	if _, err := exec.LookPath("mke2fs"); err == nil {
		must(t, exec.Command("mke2fs", "-q", "-F", "image", "256k").Run())
		targets = append(targets, "image")
	}
	source := Source{Path: "disk", Size: smallDisk}
	for _, target := range targets {
		for _, chain := range []Chain{
			{{"cache", &Cache{On: target, DestroyData: []string{target}}}},
			{{"mirror", &Mirror{To: target, DestroyData: []string{target}}}},
		} {
			expectRefusal(t, source, chain, "never written to")
			before, disk := checksums(t), testDisk(smallDisk)
			if _, err := chain.Attach(disk, hollow{}); err == nil || !maps.Equal(before, checksums(t)) {
				t.Errorf("a temporary disk's %v took %s: %v", chain, target, err)
			}
		}
	}
	for _, suffix := range []string{cacheSuffix, string(owedNote), mirrorSuffix, string(mirroredNote), pairSuffix} {
		must(t, os.Link("thesis", "disk"+suffix))
		expectRefusal(t, source, append(backOn(""), mirrorTo("")...), "disk"+suffix)
		must(t, os.Remove("disk"+suffix))
	}
	expectRefusal(t, source, backOn("disk"), "in use")
	expectRefusal(t, source, mirrorTo("disk"), "never written to")
}

func TestALinkInPlaceOfAReplicaIsRefused(t *testing.T) {
	t.Chdir(t.TempDir())
	source := Source{Path: "disk", Size: smallDisk}
	fill(t, source, mirrorTo(""), false)
	must(t, errors.Join(os.WriteFile("thesis", []byte("mine"), 0o600), os.Remove("disk.mirror"), os.Symlink("thesis", "disk.mirror")))
	expectRefusal(t, source, mirrorTo(""), "never written to")
}

func TestBadSourcesAreRefused(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, errors.Join(os.WriteFile("empty", nil, 0o600), os.WriteFile("small", []byte("mine"), 0o600)))
	busy, err := serve(Source{Path: "busy", Size: 10}, nil)
	must(t, err)
	defer busy.Close()
	for reason, source := range map[string]Source{
		"give --size":        {Path: "missing"},
		"is empty":           {Path: "empty"},
		"is not resized":     {Path: "small", Size: 100},
		"in use":             {Path: "busy"},
		"neither a file":     {Path: "."},
		"cannot have direct": {Path: "odd", Size: 5000, Direct: true},
		"no folder":          {Path: "new", Size: 5000, Folder: "missing"},
	} {
		expectRefusal(t, source, backOn(""), reason)
	}
	expectRefusal(t, Source{Path: "new", Size: 5000}, backOn("flash/"), "no folder")
	for _, chain := range []Chain{backOn("flash"), mirrorTo("flash")} {
		if _, err := chain.Attach(testDisk(smallDisk), hollow{}); err == nil {
			t.Errorf("a temporary disk's %v went elsewhere than to its missing folder", chain)
		}
	}
}

func TestACacheThatIsOwedCannotBeLeftOut(t *testing.T) {
	t.Chdir(t.TempDir())
	source := Source{Path: "disk", Size: smallDisk}
	data := fill(t, source, backOn("flash"), true)
	must(t, os.Symlink("disk", "link"))
	expectRefusal(t, source, nil, "may be only in the cache")
	expectRefusal(t, Source{Path: "link"}, nil, "may be only in the cache")
	expectRefusal(t, source, backOn("other"), "may be only in the cache")
	expectRefusal(t, Source{Path: "second", Size: smallDisk}, backOn("flash"), "it holds writes to")

	must(t, os.Rename("disk", "away"))
	expectRefusal(t, source, backOn("flash"), "is missing")
	must(t, errors.Join(os.Rename("away", "disk"), os.Rename("flash", "away")))
	if _, err := serve(source, backOn("flash")); err == nil || !strings.Contains(err.Error(), "which is missing") {
		t.Errorf("without its cache's file: %v", err)
	}
	must(t, os.Rename("away", "flash"))

	expectData(t, source, Chain{{"cache", &Cache{On: "flash", Mode: WriteThrough, Size: 3 * pageSize}}}, data)
	expectData(t, source, nil, data)
}

func TestACacheOnADeviceIsRecovered(t *testing.T) {
	loop := loopDevice(t, 9<<20)
	t.Chdir(t.TempDir())
	source, permitted := Source{Path: "disk", Size: smallDisk}, []string{loop}
	expectRefusal(t, source, backOn(loop), "name it under destroy_data")
	expectRefusal(t, Source{Path: "disk", Size: 100 << 20}, Chain{{"cache", &Cache{On: loop, DestroyData: permitted}}}, "lower the cache's size")
	chain := Chain{{"cache", &Cache{On: loop, DestroyData: permitted, Mode: WriteBack}}}
	expectData(t, source, chain, fill(t, source, chain, true))
}

func TestALostDiskDoesNotOverwriteItsReplica(t *testing.T) {
	t.Chdir(t.TempDir())
	source := Source{Path: "disk", Size: smallDisk}
	data := fill(t, source, mirrorTo(""), false)
	must(t, os.Remove("disk"))
	for _, chain := range []Chain{mirrorTo(""), nil, mirrorTo("")} {
		expectRefusal(t, source, chain, "may be all that is left")
	}
	must(t, os.Rename("disk.mirror", "disk"))
	expectData(t, source, mirrorTo(""), data)
}

func TestDisksOfOneNameDoNotShareFiles(t *testing.T) {
	for reason, chain := range map[string]Chain{"it holds writes to": backOn(""), "not known as the replica": mirrorTo("")} {
		t.Chdir(t.TempDir())
		must(t, errors.Join(os.Mkdir("a", 0o700), os.Mkdir("b", 0o700), os.WriteFile("b/disk", make([]byte, smallDisk), 0o600)))
		source := Source{Path: "a/disk", Size: smallDisk, Folder: "."}
		data := fill(t, source, chain, chain[0].Kind == "cache")
		expectRefusal(t, Source{Path: "b/disk", Folder: "."}, chain, reason)
		expectData(t, source, chain, data)
	}
}

func TestAnExportMustBeGivenUpBlankAndLargeEnough(t *testing.T) {
	t.Chdir(t.TempDir())
	at, content := socketAddress(t), append([]byte("XFSB"), make([]byte, smallDisk-4)...)
	second := newMemory(content, &fuse{})
	export(t, at, second)
	permitted := Chain{{"mirror", &Mirror{To: at.String(), DestroyData: []string{at.String()}}}}
	expectRefusal(t, Source{Path: "disk", Size: smallDisk}, mirrorTo(at.String()), "name it under destroy_data")
	expectRefusal(t, Source{Path: "disk", Size: smallDisk}, permitted, "an XFS file system")
	expectRefusal(t, Source{Path: "disk", Size: 2 * smallDisk}, permitted, "and the disk")
	if !bytes.Equal(second.content(), content) {
		t.Error("the export has changed")
	}
}
