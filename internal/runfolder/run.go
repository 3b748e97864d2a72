package runfolder

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"tilemark/internal/record"
)

// Run is a run folder as it stood when it was read: finished or not, live or not.
type Run struct {
	// Dir is empty for a summary that has no folder, and so no study, plans or records.
	Dir     string
	Summary record.Summary
	// Partial is true if the summary says that it is not complete. One from elsewhere may not say.
	Partial bool
}

// Read reads a run folder, given its path or that of its summary.json.
// A summary under any other name is read alone.
func Read(path string) (Run, error) {
	info, err := os.Stat(path)
	if err != nil {
		return Run{}, asInputError(err)
	}
	var dir string
	if info.IsDir() {
		dir, path = path, filepath.Join(path, SummaryFile)
	} else if filepath.Base(path) == SummaryFile {
		dir = filepath.Dir(path)
	}
	data, err := summaryText(dir, path)
	if errors.Is(err, fs.ErrNotExist) {
		return Run{}, notARunFolder(dir)
	}
	if err != nil {
		return Run{}, asInputError(err)
	}
	summary, partial, err := decodeSummary(path, data)
	if err != nil {
		return Run{}, err
	}
	return Run{Dir: dir, Summary: summary, Partial: partial}, nil
}

// notARunFolder points at the latest run inside dir, since naming the parent is an easy slip.
func notARunFolder(dir string) error {
	var latest fs.FileInfo
	var hint string
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		inner := filepath.Join(dir, entry.Name())
		info, err := os.Stat(filepath.Join(inner, SummaryFile))
		if err == nil && (latest == nil || !info.ModTime().Before(latest.ModTime())) {
			latest, hint = info, "; did you mean "+inner+"?"
		}
	}
	return inputErrorf(dir, "is not a run folder: it has no %s%s", SummaryFile, hint)
}

// Study returns study.yaml.
func (r Run) Study() ([]byte, error) {
	if r.Dir == "" {
		return nil, inputErrorf(StudyFile, "a summary without its folder has no study")
	}
	data, err := readFile(filepath.Join(r.Dir, StudyFile), studyLimit)
	return data, asInputError(err)
}

// Plans returns the plan of every step that began, in order of number.
func (r Run) Plans() ([]record.StepPlan, error) {
	if r.Dir == "" {
		return nil, nil
	}
	numbers, err := stepNumbers(r.Dir)
	if err != nil {
		return nil, err
	}
	var plans []record.StepPlan
	for _, number := range numbers {
		path := filepath.Join(stepDir(r.Dir, number), planFile)
		data, err := readFile(path, documentLimit)
		if errors.Is(err, fs.ErrNotExist) {
			continue // the run stopped, or is now, between making the folder and storing the plan
		}
		if err != nil {
			return nil, asInputError(err)
		}
		var plan record.StepPlan
		if err := json.Unmarshal(data, &plan); err != nil {
			return nil, inputErrorf(path, "is damaged: %v", err)
		}
		if plan.Number != number {
			return nil, inputErrorf(path, "is damaged: it is the plan of step %d", plan.Number)
		}
		plans = append(plans, plan)
	}
	return plans, nil
}

// Account returns the account of a finished step.
func (r Run) Account(step int) (account record.Account, _ error) {
	path := filepath.Join(stepDir(r.Dir, step), accountFile)
	data, err := readFile(path, documentLimit)
	if err != nil {
		return account, asInputError(err)
	}
	if err := json.Unmarshal(data, &account); err != nil {
		return account, inputErrorf(path, "is damaged: %v", err)
	}
	return account, nil
}
