package social_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"tilemark/internal/node"
	"tilemark/internal/record"
	"tilemark/internal/workload/social/app"
	"tilemark/internal/workload/social/wire"
	"tilemark/internal/workload/workloadtest"
)

func TestAHealthyStepPassesUntilAWriteIsLost(t *testing.T) {
	if testing.Short() {
		t.Skip("resizing takes long under the race detector")
	}
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		driven := r.Drive(50, 2*time.Minute)
		step := r.Judge(driven)
		if step.Verdict != record.Pass {
			t.Fatalf("%s: %q", step.Verdict, step.Reasons)
		}
		var operations int64
		for _, op := range step.Operations {
			if operations += op.OK; op.OK == 0 || op.Failed > 0 {
				t.Errorf("%s succeeded %d times, and failed by %+v", op.Name, op.OK, op.Failures)
			}
		}
		if each := float64(r.site.Requests.Load()) / float64(operations); each < 2.5 || each > 4.5 {
			t.Errorf("an operation takes %.1f requests, want about 3.5", each)
		}

		latest := map[string]int64{}
		acknowledged := 0
		for w, err := range driven.Writes() {
			if err != nil {
				t.Fatal(err)
			}
			latest[w.Kind], acknowledged = w.Key, acknowledged+1
		}
		files, _ := filepath.Glob(filepath.Join(r.Dir, app.UploadFolder, "*"))
		if len(files) != acknowledged {
			t.Fatalf("%d files for %d acknowledged uploads", len(files), acknowledged)
		}
		checkNothingRepeats(t, files)
		checkRoomForUploads(t, files)

		workloadtest.Plant(t, filepath.Join(r.Dir, app.DatabaseFile), "DELETE FROM people WHERE id = ?", latest[wire.PersonWrite])
		workloadtest.Plant(t, filepath.Join(r.Dir, app.DatabaseFile), "DELETE FROM events WHERE id = ?", latest[wire.EventWrite])
		step = r.Judge(driven)
		reasons := strings.Join(step.Reasons, " ")
		if step.Verdict != record.Fail || !slices.Equal(step.Cause.Rules, []record.Rule{record.AuditRule}) ||
			!strings.Contains(reasons, "people that are not stored: 1,") || !strings.Contains(reasons, "events that are not stored: 1,") {
			t.Errorf("with a person and an event lost: %s %q", step.Verdict, step.Reasons)
		}
	})
}

// checkRoomForUploads compares the files with the disk that is planned for them and their rows.
func checkRoomForUploads(t *testing.T, files []string) {
	t.Helper()
	var used node.Bytes
	for _, name := range files {
		file, err := os.Stat(name)
		if err != nil {
			t.Fatal(err)
		}
		used += node.Bytes(file.Size()+blockSize-1) / blockSize * blockSize
	}
	if planned := app.DiskNeeded(1, record.Quick, len(files)) - app.DiskNeeded(1, record.Quick, 0); used > planned*9/10 || used < planned*7/10 {
		t.Errorf("%d uploads take %v, and %v were planned", len(files), used, planned)
	}
}

const blockSize = 4096

// checkNothingRepeats looks for what a deduplicating disk would: equal blocks.
func checkNothingRepeats(t *testing.T, files []string) {
	t.Helper()
	seen := map[string]string{}
	for _, name := range files {
		data, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		for block := range slices.Chunk(data[:len(data)/blockSize*blockSize], blockSize) {
			if other, repeated := seen[string(block)]; repeated {
				t.Errorf("%s repeats a block of %s", name, other)
			}
			seen[string(block)] = name
		}
	}
}
