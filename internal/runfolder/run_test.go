package runfolder

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func readAts(run Run, step int) (ats []int, err error) {
	for second, err := range run.Seconds(step) {
		if err != nil {
			return ats, err
		}
		ats = append(ats, second.At)
	}
	return ats, nil
}

func TestReadingASummaryAlone(t *testing.T) {
	const good = `{"format": 1, "name": "é", "later": {"x": [1]}}`
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(good)
	must(t, err)
	for content, problem := range map[string]string{
		good:                             "",
		"\uFEFF" + good + "\r\n":         "",
		wide:                             "",
		`{"format": 2, "steps": "new"}`:  "upgrade tilemark",
		`{"format": 1, "steps": "text"}`: `"steps" cannot hold this string`,
		`{"name": "npm"}`:                "not a tilemark summary",
		`[]`:                             "not a tilemark summary",
		"{\n\"format\": 1,\n":            "not valid JSON, at line 3",
		"":                               "not valid JSON",
	} {
		dir := t.TempDir()
		must(t, os.WriteFile(filepath.Join(dir, SummaryFile), []byte(content), fileMode))
		run, err := Read(dir)
		if problem != "" {
			wantInputError(t, err, problem)
			continue
		}
		must(t, err)
		if plans, err := run.Plans(); run.Summary.Name != "é" || plans != nil || err != nil {
			t.Errorf("%q: name %q, plans %v, %v", content, run.Summary.Name, plans, err)
		}
		_, err = run.Study()
		wantInputError(t, err, StudyFile)
	}
}

func TestReadingTheWrongPath(t *testing.T) {
	dir := started(t).Dir()
	_, err := Read(filepath.Dir(dir))
	wantInputError(t, err, "did you mean "+dir+"?")
	_, err = Read(dir + "x")
	wantInputError(t, err, "no such file")
}

func TestOnlyTheLastRecordMayBeTorn(t *testing.T) {
	for _, c := range []struct {
		content, problem string
		ats              []int
	}{
		{content: ""},
		{content: "{\"at\":2}\n{\"at\":1}", ats: []int{2, 1}},
		{content: "{\"at\":1}\n{\"at\":", ats: []int{1}},
		{content: "{\"at\":1}\r\n\r\n\x00\x00\x00", ats: []int{1}},
		{content: "{\"at\":1}\n{\"at\":\n{\"at\":3}\n", ats: []int{1}, problem: "line 2 is damaged"},
		{content: "{\"lag\":\"!\"}\n", problem: "damaged histogram"},
	} {
		run := Run{Dir: t.TempDir()}
		must(t, os.MkdirAll(stepDir(run.Dir, 1), dirMode))
		must(t, os.WriteFile(filepath.Join(stepDir(run.Dir, 1), secondsFile), []byte(c.content), fileMode))
		ats, err := readAts(run, 1)
		if c.problem != "" {
			wantInputError(t, err, c.problem)
		} else {
			must(t, err)
		}
		if !slices.Equal(ats, c.ats) {
			t.Errorf("%q: read %v, want %v", c.content, ats, c.ats)
		}
	}
}
