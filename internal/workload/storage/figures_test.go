package storage

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"tilemark/internal/record"
	"tilemark/internal/workload"
	"tilemark/internal/workload/storage/pattern"
)

func TestFiguresThatFiosCPUBoundsAreLabelled(t *testing.T) {
	p := pattern.Builtin("max-iops")
	text, err := os.ReadFile(filepath.Join(runFio(t, p, 1, ""), fioOutput))
	if err != nil {
		t.Fatal(err)
	}
	s := &Settings{Workers: []int{1}, Patterns: []pattern.Pattern{p}}
	for percent, want := range map[string][]record.Label{"20": nil, "48": {record.WorkerBusy}} {
		text = regexp.MustCompile(`("(usr|sys)_cpu" : )[0-9.]+`).ReplaceAll(text, []byte("${1}"+percent))
		figures, err := s.Conclude(workload.Evidence{
			Job:     workload.Job{Name: p.Name, Point: s.tests()[0].point},
			Workers: []workload.Output{{Files: map[string][]byte{fioOutput: text}}},
		})
		if err != nil || !slices.Equal(figures.Labels, want) {
			t.Errorf("%s%% each of user and system time gave the labels %v: %v", percent, figures.Labels, err)
		}
	}
}
