//go:build linux

package local

import (
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
)

func TestAScopeThatSystemdHasGivenUpOnIsRemoved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := filepath.Join(t.TempDir(), "tilemark-run.scope")
		if err := os.MkdirAll(filepath.Join(dir, "keeper"), 0o755); err != nil {
			t.Fatal(err)
		}
		err := removeScope(t.Context(), dir)
		if _, left := os.Stat(dir); err != nil || left == nil {
			t.Errorf("it is still there: %v", err)
		}
	})
}
