package scratch

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestOnlyOurOwnAbandonedFoldersAreFound(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	made := map[string]*Folder{}
	for _, name := range []string{"x-dead", "x-live", "x-open", "x-unmarked", "x-foreign", "y-dead"} {
		f, err := Make(name)
		if err != nil {
			t.Fatal(err)
		}
		made[name] = f
		defer f.Release()
		if name != "x-live" {
			f.Release()
		}
	}
	err := errors.Join(
		os.Chmod(made["x-open"].Path, 0o777),
		os.Remove(filepath.Join(made["x-unmarked"].Path, lockFile)),
		os.Symlink(made["y-dead"].Path, filepath.Join(parent(), "x-link")),
		os.WriteFile(filepath.Join(made["x-dead"].Path, "data"), nil, 0o600),
	)
	if os.Chown(made["x-foreign"].Path, os.Geteuid()+1, -1) != nil { // only root can give a folder away
		err = errors.Join(err, os.RemoveAll(made["x-foreign"].Path))
	}
	found, listErr := Abandoned("x-")
	if err != nil || listErr != nil || len(found) != 1 || found[0].Path != made["x-dead"].Path {
		t.Fatalf("found %v: %v, %v", found, err, listErr)
	}
	if again, _ := Abandoned("x-"); len(again) > 0 {
		t.Errorf("%s was taken over twice", again[0].Path)
	}
	err = found[0].Remove()
	if _, left := os.Stat(found[0].Path); err != nil || left == nil {
		t.Errorf("it is still there: %v", err)
	}
}
