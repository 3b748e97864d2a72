// Package runfolder keeps the run folder. A Folder writes it as the run goes, so
// that a killed run loses seconds at most, and a Run reads it back.
package runfolder

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
)

// The files at the top of a run folder.
const (
	SummaryFile = "summary.json"
	StudyFile   = "study.yaml"
	ReportFile  = "report.html"
	HashesFile  = "hashes.json"
)

const (
	lockFile     = ".lock"
	journalFile  = "summary.journal"
	nodesDir     = "nodes"
	importedDir  = "imported"
	stepsDir     = "steps"
	planFile     = "plan.json"
	secondsFile  = "seconds.jsonl"
	countersFile = "counters.jsonl"
	accountFile  = "account.json"

	// The user's umask decides who else may read a result.
	dirMode  = 0o777
	fileMode = 0o666
)

func stepDir(dir string, number int) string {
	return filepath.Join(dir, stepsDir, fmt.Sprintf("%03d", number))
}

// stepNumbers lists the steps that have a folder, in rising order.
func stepNumbers(dir string) ([]int, error) {
	entries, err := os.ReadDir(filepath.Join(dir, stepsDir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, asInputError(err)
	}
	var numbers []int
	for _, entry := range entries {
		n, err := strconv.Atoi(entry.Name())
		if err == nil && n > 0 && entry.Name() == filepath.Base(stepDir(dir, n)) {
			numbers = append(numbers, n)
		}
	}
	slices.Sort(numbers)
	return numbers, nil
}
