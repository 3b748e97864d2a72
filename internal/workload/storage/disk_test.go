package storage

import (
	"bytes"
	"compress/flate"
	"context"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"tilemark/internal/node"
	"tilemark/internal/workload"
)

func TestPreparationThatWasCutShortIsDoneAgainInFull(t *testing.T) {
	s := &Settings{Workers: []int{2}, FileSize: 8 * node.MiB}
	env := workload.JobEnv{Dir: t.TempDir(), Cache: &workload.JobCache{}}
	prepared := func(ctx context.Context, n int) ([]byte, error) {
		_, err := workload.Keep(env.Cache, func() (*disk, error) { return s.prepare(ctx, env, n) })
		data, _ := os.ReadFile(filepath.Join(env.Dir, s.names()[n]+".data"))
		return data, err
	}
	ended, end := context.WithCancel(t.Context())
	end()
	if left, err := prepared(ended, 0); err == nil || len(left) != int(s.FileSize) {
		t.Fatalf("an interrupted preparation should fail, and leave a file that looks whole: %d bytes, %v", len(left), err)
	}
	first, err := prepared(t.Context(), 0)
	if err != nil {
		t.Fatal(err)
	}
	env.Cache = &workload.JobCache{}
	second, _ := prepared(t.Context(), 1)
	var packed bytes.Buffer
	packer, _ := flate.NewWriter(&packed, flate.BestSpeed)
	_, _ = packer.Write(first)
	if _ = packer.Close(); packed.Len() < int(s.FileSize) {
		t.Errorf("the data compresses to %d bytes", packed.Len())
	}
	blocks := map[string]bool{}
	for all := slices.Concat(first, second); len(all) > 0; all = all[4096:] {
		blocks[string(all[:32])] = true
	}
	if len(blocks) != 2*int(s.FileSize)/4096 {
		t.Errorf("two workers have only %d different blocks", len(blocks))
	}
}
