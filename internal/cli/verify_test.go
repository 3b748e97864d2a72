package cli_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"tilemark/internal/judge/verify"
	"tilemark/internal/runfolder"
)

// bump adds 1 to the first digit of the number that ends a pattern's first match.
func bump(t *testing.T, text, pattern string) string {
	at := regexp.MustCompile(pattern + `\d`).FindStringIndex(text)
	if at == nil {
		t.Fatalf("%s is not in\n%s", pattern, text)
	}
	return text[:at[1]-1] + strconv.Itoa(int(text[at[1]-1]-'0')+1) + text[at[1]:]
}

// reseal stands for someone who makes new hashes too.
func (d *desk) reseal() {
	folder, _, err := runfolder.Reopen(filepath.Join(d.dir, "out"))
	if err == nil {
		defer folder.Close()
		err = folder.Seal()
	}
	if err != nil {
		d.t.Fatal(err)
	}
}

func TestVerifyNamesAnEditedNumber(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.metered("load: {find: rate, from: 40, to: 40}")
	d.start("run", "s.yaml", "--out", "out", "--set", "timing.confirm=2s").end(0)
	d.start("verify", "out").end(3, "NOT STANDARD", "The profile is quick", "changes the profile's timing", "drew 2 steps again")
	for _, c := range []struct{ file, pattern, figure string }{
		{"summary.json", `"value": `, "metrics[0](max_rate).value is 50, and the records give 40"},
		{"summary.json", `"p99_ms": `, "steps[0].operations[0](home).p99_ms is"},
		{"summary.json", `"maximum_step": `, "search.maximum_step is 3"},
		{"summary.json", `"watts": `, "steps[0].power."},
		{"summary.json", `"seed": `, ""},
		{"steps/002/seconds.jsonl", `"at":`, ""},
		{"steps/002/counters.jsonl", `"memory_bytes":`, "steps[1].counters["},
		{"steps/002/account.json", `"watts": `, ""},
		{"steps/002/account.json", `"window_ns": `, "(throughput).value is"},
		{"steps/001/plan.json", `"within_ns": `, "limits[0].limit_ms is 5000"},
		{"study.yaml", `seed: `, ""},
	} {
		was := d.read("out/" + c.file)
		d.write("out/"+c.file, bump(t, was, c.pattern))
		d.start("verify", "out").end(1, "FAILED", c.file+" has been changed since the run, first in line", c.figure)
		if d.reseal(); c.figure != "" {
			d.start("verify", "out").end(1, c.figure)
		}
		d.write("out/"+c.file, was)
		d.reseal()
	}
	records := d.read("out/steps/002/seconds.jsonl")
	_, rest, _ := strings.Cut(records, "\n")
	d.write("out/steps/002/seconds.jsonl", rest)
	d.reseal()
	d.start("verify", "out").end(1, "steps[1].metrics[0](throughput)")
	d.write("out/steps/002/seconds.jsonl", records)
	if err := os.Remove(filepath.Join(d.dir, "out", "hashes.json")); err != nil {
		t.Fatal(err)
	}
	d.start("verify", "out").end(1, "hashes.json is missing")
	d.start("verify", ".").end(2, "not a run folder")
}

// expectVerified is for a run folder that nobody has edited.
func (d *desk) expectVerified() {
	d.t.Helper()
	run, err := runfolder.Read(filepath.Join(d.dir, "out"))
	if err != nil {
		d.t.Fatal(err)
	}
	if found := verify.Run(run).Disagreements; found != nil {
		d.t.Errorf("the result does not verify:\n%s", strings.Join(found, "\n"))
	}
}

func TestVerifyTellsOtherRulesFromAnEdit(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	if err := os.CopyFS(d.dir, os.DirFS(filepath.Join("testdata", "rules-1"))); err != nil {
		t.Fatal(err)
	}
	d.start("verify", "out").end(3, "JUDGED OTHERWISE", "Step 1 has the verdict pass, and today's rules give fail. AddEvent took")
	d.start("report", "out").end(0, "PASS", "An older version's rules judged this")

	// Its measurements are still checked.
	d.write("out/summary.json", bump(t, d.read("out/summary.json"), `"p90_ms": `))
	d.start("verify", "out").end(1, "summary.json has been changed")
	d.start("run", "--resume", "out").end(2, "summary.json has been changed")
	d.reseal()
	d.start("verify", "out").end(1, "steps[0].operations[0](Home).p90_ms is")
}
