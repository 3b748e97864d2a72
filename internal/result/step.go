package result

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"tilemark/internal/record"
)

// StepWriter keeps one step's records. Its methods may be called concurrently.
type StepWriter struct {
	dir  string
	disk disk

	mu     sync.Mutex
	file   file
	size   int64 // of the whole lines in the file
	closed bool
}

// BeginStep stores a step's plan and opens its records. A number can be used only once.
func (f *Folder) BeginStep(plan record.StepPlan) (*StepWriter, error) {
	if plan.Number < 1 {
		return nil, fmt.Errorf("step number %d: steps count from 1", plan.Number)
	}
	data, err := encodeIndented(plan)
	if err != nil {
		return nil, err
	}
	dir := stepDir(f.dir, plan.Number)
	if err := os.MkdirAll(filepath.Dir(dir), dirMode); err != nil {
		return nil, err
	}
	if err := os.Mkdir(dir, dirMode); err != nil {
		return nil, err
	}
	f.use(plan.Number)
	records, err := f.disk(filepath.Join(dir, secondsFile), os.O_CREATE|os.O_EXCL|os.O_APPEND)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(f.disk.replace(filepath.Join(dir, planFile), data), syncDir(filepath.Dir(dir))); err != nil {
		_ = records.Close()
		return nil, err
	}
	return &StepWriter{dir: dir, disk: f.disk, file: records}, nil
}

// Append hands records to the operating system at once, so that they outlive
// the process. It does not flush them, since the disk may be the one under test.
func (w *StepWriter) Append(seconds ...record.Second) error {
	var lines bytes.Buffer
	encoder := json.NewEncoder(&lines)
	for _, second := range seconds {
		if err := encoder.Encode(second); err != nil {
			return err
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if _, err := w.file.Write(lines.Bytes()); err != nil {
		// Half a line would become damage if a later call succeeded.
		_ = w.file.Truncate(w.size)
		return err
	}
	w.size += int64(lines.Len())
	return nil
}

// WriteFile keeps a tool's raw output with the step, as NODE/NAME.
func (w *StepWriter) WriteFile(node, name string, data []byte) error {
	path, err := inside(w.dir, node, name)
	if err != nil {
		return err
	}
	return w.disk.replace(path, data)
}

// Close flushes the records to the disk. It may be called twice.
func (w *StepWriter) Close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return nil
	}
	w.closed = true
	return errors.Join(w.file.Sync(), w.file.Close())
}
