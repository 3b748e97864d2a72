// Package machine reads a host's files, and changes its power settings for the length of a run.
package machine

import (
	"context"
	"os"
	"path/filepath"
	"sync"
)

// Machine is a host whose system we can reach.
type Machine interface {
	// Files returns the content of the files that match some patterns, by path.
	Files(ctx context.Context, patterns ...string) (map[string]string, error)
	// Tune carries out an order. It reports whether it found settings that a dead run had left changed.
	Tune(ctx context.Context, order Order) (leftover bool, err error)
}

// Local is this machine.
type Local struct {
	mu sync.Mutex
	// journal is locked while our settings stand.
	journal *os.File
}

// Files implements Machine.
func (*Local) Files(_ context.Context, patterns ...string) (map[string]string, error) {
	files := map[string]string{}
	for _, pattern := range patterns {
		paths, err := filepath.Glob(pattern)
		if err != nil {
			return nil, err
		}
		for _, path := range paths {
			content, err := os.ReadFile(path)
			if err != nil {
				return nil, err
			}
			files[path] = string(content)
		}
	}
	return files, nil
}
