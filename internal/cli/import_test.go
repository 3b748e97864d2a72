package cli_test

import (
	"bytes"
	"encoding/csv"
	"encoding/xml"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/perf/benchfmt"
)

// imports saves a run folder of one file for each rate.
func (d *desk) imports(out, test string, rates ...float64) {
	args := []string{"import", "--out", out}
	for i, rate := range rates {
		name := fmt.Sprint(out, i, ".csv")
		d.write(name, fmt.Sprintf("\ufeff\"test\",\"rps\"\r\n%q,\"%.2f\"\r\n", test, rate))
		args = append(args, name)
	}
	d.start(args...).end(0, "imported")
}

func TestImportedFilesAreRepeatsThatCompare(t *testing.T) {
	d := newDesk(t)
	d.imports("out", "SET", 1000, 1010, 990)
	d.imports("new", "SET", 880, 890, 870)
	if m := d.summary().Metrics; len(m) != 1 || m[0].Value != 1000 || !slices.Equal(m[0].Samples, []float64{1000, 1010, 990}) || d.read("out/imported/002-out1.csv") != d.read("out1.csv") {
		t.Errorf("%+v", m)
	}
	d.start("compare", "out", "new").end(1, "new serves 12% fewer requests than out (9.8% to 14%).")
	d.start("compare", "out", "new", "--margin", "20%").end(0)
	d.start("compare", "new", "out", "--format", "json").end(0, `"format": 1`, `"verdict": "better"`, `"baseline": 879.962`)
	d.start("import", "out0.csv", "out0.csv").end(0, "is a copy of")
	d.start("import", "out0.csv", "--out", "out").end(2, "never overwritten")

	d.write("notes.txt", "nothing of any tool\n")
	d.write("cut.json", `{"fio version": "fio-3.33", "jobs": [{"jobname": "a", "read": {"iops": 12`)
	d.start("import", "out0.csv", "notes.txt", "cut.json", "absent", ".", "--out", "none").end(2, "notes.txt: ", "cut.json: ", "absent: no such file", ".: is a directory")
	d.start("report", "none").end(2)
}

func TestCompareNeedsOnlyFormatAndMetrics(t *testing.T) {
	d := newDesk(t)
	for name, samples := range map[string]string{"a": "[5, 5.01, 4.99]", "one": "[5]", "zero": "[0, 0, 0]", "none": "[]"} {
		d.write(name, `{"format": 1, "metrics": [{"name": "p99", "unit": "ms", "better": "lower", "headline": true, "samples": `+samples+`}]}`)
	}
	d.start("compare", "a", "a").end(0)
	d.start("compare", "a", "none").end(2, "neither a value nor samples")
	for base, says := range map[string]string{"one": "one side has 1", "zero": "The baseline is zero"} {
		for _, format := range []string{"text", "html", "json", "csv", "junit"} {
			if p := d.start("compare", base, "a", "--format", format).end(3, says); strings.Contains(p.stdout.String(), "NaN") {
				t.Error(p.stdout.String())
			}
		}
	}
}

func TestHostileNamesStayText(t *testing.T) {
	d := newDesk(t)
	const name = `=1+1 <script>alert(1)</script>]]>`
	metric := func(variant, samples string) string {
		return fmt.Sprintf(`{"name": %q, "of": {"variant": %q, "operation": %[1]q, %[1]q: 1}, "unit": %[1]q, "better": "higher", "headline": true, "samples": %[3]s}`, name, variant, samples)
	}
	row := fmt.Sprintf(`{"metric": %q, "of": {"variant": %[1]q}, "headline": true, "verdict": %[1]q, "reason": %[1]q}`, name)
	d.write("=a", fmt.Sprintf(`{"format": 1, "name": %q, "variants": [{"name": "a"}, {"name": %[1]q}], "gate": {}, "comparisons": [%s], "metrics": [%s, %s]}`,
		name, row, metric("a", "[1, 2, 3]"), metric(name, "[4, 5, 6]")))
	for _, command := range [][]string{{"report", "=a"}, {"compare", "=a", "=a"}} {
		output := func(format string) *bytes.Buffer {
			p := d.start(append(command, "--format", format)...)
			p.wait()
			return &p.stdout
		}
		if page := output("html").String(); strings.Contains(page, "<script") || !strings.Contains(page, "&lt;script&gt;") {
			t.Errorf("%v in HTML: %s", command, page)
		}
		rows, err := csv.NewReader(output("csv")).ReadAll()
		if cells := slices.Concat(rows...); err != nil || !slices.Contains(cells, "'"+name) || slices.ContainsFunc(cells, func(c string) bool { return strings.HasPrefix(c, "=") }) {
			t.Errorf("%v in CSV: %q, %v", command, rows, err)
		}
		var suites struct {
			Cases []struct {
				Name string `xml:"name,attr"`
			} `xml:"testsuite>testcase"`
		}
		if err := xml.NewDecoder(output("junit")).Decode(&suites); err != nil || !strings.Contains(fmt.Sprint(suites), name) {
			t.Errorf("%v in JUnit: %v, %v", command, suites, err)
		}
		if got := benchmarkValues(t, output("benchfmt")); !strings.HasPrefix(got, "a:1 a:2 a:3 "+name+":4") {
			t.Errorf("%v in benchfmt: %s", command, got)
		}
	}
}

func benchmarkValues(t *testing.T, text io.Reader) (values string) {
	for reader := benchfmt.NewReader(text, "report"); reader.Scan(); {
		switch line := reader.Result().(type) {
		case *benchfmt.Result:
			values += fmt.Sprint(line.GetConfig("variant"), ":", line.Values[0].Value, " ")
		case *benchfmt.SyntaxError:
			t.Error(line)
		}
	}
	return values
}

func TestAPipeIsImportedAndKept(t *testing.T) {
	d := newDesk(t)
	const reply = `{"PowerControl": [{"PowerConsumedWatts": 410}]}` + "\n"
	pipe := filepath.Join(t.TempDir(), "reply")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	written := make(chan error, 1)
	go func() { written <- os.WriteFile(pipe, []byte(reply), 0o600) }()
	d.start("import", pipe, "--out", "out").end(0, "410 W")
	if err := <-written; err != nil || d.read("out/imported/001-reply") != reply {
		t.Errorf("the run folder has %q: %v", d.read("out/imported/001-reply"), err)
	}
}
