package runfolder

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

	mu                sync.Mutex
	seconds, counters lines
	closed            bool
}

// lines is a file of one JSON value a line.
type lines struct {
	file
	size int64 // of the whole lines in it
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
	f.ReserveStep(plan.Number)
	records, err := f.disk(filepath.Join(dir, secondsFile), os.O_CREATE|os.O_EXCL|os.O_APPEND)
	if err != nil {
		return nil, err
	}
	counters, err := f.disk(filepath.Join(dir, countersFile), os.O_CREATE|os.O_EXCL|os.O_APPEND)
	if err != nil {
		return nil, errors.Join(err, records.Close())
	}
	if err := errors.Join(f.disk.replace(filepath.Join(dir, planFile), data), syncDir(filepath.Dir(dir))); err != nil {
		_, _ = records.Close(), counters.Close()
		return nil, err
	}
	return &StepWriter{dir: dir, disk: f.disk, seconds: lines{file: records}, counters: lines{file: counters}}, nil
}

// WriteAccount replaces a step's account atomically.
func (f *Folder) WriteAccount(step int, account record.Account) error {
	data, err := encodeIndented(account)
	if err != nil {
		return err
	}
	return f.disk.replace(filepath.Join(stepDir(f.dir, step), accountFile), data)
}

// Append hands records to the operating system at once, so that they outlive
// the process. It does not flush them, since the disk may be the one under test.
func (w *StepWriter) Append(seconds ...record.Second) error { return appendTo(w, &w.seconds, seconds) }

// AppendCounters stores counters, as Append does records.
func (w *StepWriter) AppendCounters(counters ...record.Counters) error {
	return appendTo(w, &w.counters, counters)
}

func appendTo[Line line](w *StepWriter, to *lines, values []Line) error {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	for _, value := range values {
		if err := encoder.Encode(value); err != nil {
			return err
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if _, err := to.Write(text.Bytes()); err != nil {
		// Half a line would become damage if a later call succeeded.
		_ = to.Truncate(to.size)
		return err
	}
	to.size += int64(text.Len())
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
	return errors.Join(w.seconds.Sync(), w.seconds.Close(), w.counters.Sync(), w.counters.Close())
}
