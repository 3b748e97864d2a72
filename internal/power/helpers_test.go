package power

import (
	"context"
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"tilemark/internal/record"
	"tilemark/internal/study"
)

const password = "hunter2&/two"

func decode(text string) (Settings, error) {
	environment := func(name string) (string, bool) { return password, name == "PASSWORD" }
	doc, err := study.Read(study.Source{Name: "s.yaml", Text: []byte("workload: {kind: none}\n" + text)}, study.Options{LookupEnv: environment})
	if err != nil {
		return Settings{}, err
	}
	return Decode(doc.Study.Power), doc.Err()
}

func localFiles(_ context.Context, patterns ...string) (map[string]string, error) {
	contents := map[string]string{}
	for _, pattern := range patterns {
		names, err := filepath.Glob(pattern)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			data, err := os.ReadFile(name)
			if err != nil {
				return nil, err
			}
			contents[name] = string(data)
		}
	}
	return contents, nil
}

// bench has some meters open.
type bench struct {
	*Bank
	t        *testing.T
	warnings string
}

func tryOpen(t *testing.T, timeout time.Duration, files Files, meters ...string) (bench, error) {
	t.Helper()
	settings, err := decode("power: {meters: [{host: a, " + strings.Join(meters, "}, {host: a, ") + "}]}")
	if err != nil {
		t.Fatal(err)
	}
	bank, warnings, err := openWithin(t.Context(), timeout, settings.Meters, func(Config) (Files, error) { return files, nil })
	if err == nil {
		t.Cleanup(func() { bank.Close() })
	}
	return bench{bank, t, strings.Join(warnings, "\n")}, err
}

func open(t *testing.T, meters ...string) bench {
	t.Helper()
	b, err := tryOpen(t, openTimeout, localFiles, meters...)
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func refused(t *testing.T, meter, cause string) {
	t.Helper()
	b, err := tryOpen(t, openTimeout, localFiles, meter)
	if err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "hunter") {
		t.Errorf("%s gave %v and the warnings %q; want the error %q", meter, err, b.warnings, cause)
	}
}

// ask takes one reading from the first meter.
func (b bench) ask() (record.Reading, error) {
	return b.meters[0].instrument.(*poller).ask(b.t.Context(), time.Now())
}

func (b bench) reads(want record.Watts) {
	b.t.Helper()
	if r, err := b.ask(); err != nil || *r.Watts != want {
		b.t.Errorf("got %s, %v; want %v W", show(r), err, want)
	}
}

// step records from now until a window closes, and judges the first meter, as it is and after JSON.
func (b bench) step(from, length time.Duration) record.Draw {
	b.t.Helper()
	stop := b.Record(b.t.Context(), time.Now())
	time.Sleep(from + length)
	readings, meters := stop(), []record.Meter{b.meters[0].Meter}
	var stored []record.Reading
	if err := json.Unmarshal([]byte(show(readings)), &stored); err != nil || strings.Contains(show(readings), "hunter") {
		b.t.Fatalf("%v in %s", err, show(readings))
	}
	power := Judge(meters, readings, from, length, []string{"a"})
	if again := Judge(meters, stored, from, length, []string{"a"}); !reflect.DeepEqual(again, power) {
		b.t.Errorf("%s became %s", show(power), show(again))
	}
	return power.Meters[0]
}

func show[T any](value T) string {
	text, _ := json.Marshal(value)
	return string(text)
}

func wantWatts(t *testing.T, got record.Draw, want record.Watts) {
	t.Helper()
	if got.Watts == nil || got.Reason != "" || math.Abs(float64(*got.Watts/want-1)) > 0.01 {
		t.Fatalf("got %s, want %v W", show(got), want)
	}
	t.Logf("%v W", *got.Watts)
}

func wantAbsent(t *testing.T, got record.Draw, reason string) {
	t.Helper()
	if got.Watts != nil || !strings.Contains(got.Reason, reason) {
		t.Errorf("got %s, want the reason %q", show(got), reason)
	}
}

func write(t *testing.T, name, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(name, []byte(text), 0o700); err != nil {
		t.Fatal(err)
	}
}
