package toolout_test

import (
	"encoding/binary"
	"maps"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"tilemark/internal/importer/toolout"
	"tilemark/internal/record"
)

// figures gives samples by "instance/operation/name". None means that the metric must be absent.
type figures map[string][]float64

// example is an input, and either the figures or the error that it gives.
type example struct {
	name, text string
	want       figures
	// headlines, if given, are all the headline metrics.
	headlines []string
	settings  map[string]string
	version   string
	note, err string
}

func idOf(m record.Metric) string { return m.Of.Instance + "/" + m.Of.Operation + "/" + m.Name }

func figuresOf(out toolout.Output) figures {
	all := figures{}
	for _, m := range out.Metrics {
		all[idOf(m)] = m.Samples
	}
	return all
}

func near(a, b float64) bool { return math.Abs(a-b) <= 1e-5*math.Abs(b) }

// file returns what a real tool wrote.
func file(name string) string {
	data, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		panic(err)
	}
	return string(data)
}

// edit replaces pairs of texts, each of which must be there.
func edit(text string, pairs ...string) string {
	for pair := range slices.Chunk(pairs, 2) {
		if !strings.Contains(text, pair[0]) {
			panic("no " + pair[0])
		}
		text = strings.ReplaceAll(text, pair[0], pair[1])
	}
	return text
}

// upTo cuts the text just after a mark.
func upTo(text, mark string) string {
	before, _, found := strings.Cut(text, mark)
	if !found {
		panic("no " + mark)
	}
	return before + mark
}

func checkExamples(t *testing.T, tool toolout.Tool, examples []example) {
	for _, e := range examples {
		t.Run(e.name, func(t *testing.T) {
			t.Parallel()
			out, err := toolout.Parse([]byte(e.text))
			checkInvariants(t, out, err)
			if live, liveErr := toolout.ParseAs(tool, []byte(e.text)); !reflect.DeepEqual(live, out) {
				t.Errorf("ParseAs gave %+v, %v; Parse gave %+v", live, liveErr, out)
			}
			if e.err != "" {
				if err == nil || !strings.Contains(err.Error(), e.err) {
					t.Fatalf("got %v, %v; want the error %q", figuresOf(out), err, e.err)
				}
				return
			}
			if err != nil {
				t.Fatal(err)
			}
			e.check(t, out)
			checkEncodings(t, e.text, out)
		})
	}
}

func (e example) check(t *testing.T, out toolout.Output) {
	t.Helper()
	got := figuresOf(out)
	for id, want := range e.want {
		if !slices.EqualFunc(got[id], want, near) {
			t.Errorf("%s is %v, want %v; all: %v", id, got[id], want, got)
		}
	}
	var headlines []string
	for _, m := range out.Metrics {
		if m.Headline {
			headlines = append(headlines, idOf(m))
		}
	}
	if e.headlines != nil && !slices.Equal(headlines, e.headlines) {
		t.Errorf("the headlines are %q", headlines)
	}
	if e.settings != nil && !maps.Equal(out.Settings, e.settings) {
		t.Errorf("the settings are %v", out.Settings)
	}
	if e.version != "" && out.Version != e.version {
		t.Errorf("the version is %q", out.Version)
	}
	if notes := strings.Join(out.Notes, " "); !strings.Contains(notes, e.note) || e.note == "" && notes != "" {
		t.Errorf("the notes are %q, want %q", notes, e.note)
	}
}

func checkInvariants(t *testing.T, out toolout.Output, err error) {
	t.Helper()
	if err != nil {
		if !reflect.DeepEqual(out, toolout.Output{}) || strings.ContainsAny(err.Error(), "\n\x1b") {
			t.Errorf("the error %q came with %+v", err, out)
		}
		return
	}
	if len(out.Metrics) == 0 || len(figuresOf(out)) != len(out.Metrics) || !slices.Contains(toolout.Tools(), out.Tool) {
		t.Errorf("no metric, one twice, or no tool: %+v", out)
	}
	units := []record.Unit{record.OpsPerSecond, record.BytesPerSecond, record.FlopsPerSecond, record.Milliseconds, record.Ratio, record.Count, record.WattsUnit, "B", "CPUs"}
	for _, m := range out.Metrics {
		better := record.Lower
		if strings.HasSuffix(string(m.Unit), "/s") || m.Name == "power_samples" {
			better = record.Higher
		}
		of := record.Subject{Instance: m.Of.Instance, Operation: m.Of.Operation}
		if m.Unit == record.WattsUnit {
			of.Covers = record.CoversServer
		}
		if m.Of != of || !slices.Contains(units, m.Unit) ||
			m.Better != better || len(m.Samples) == 0 || m.Value != record.Mean(m.Samples) {
			t.Errorf("malformed: %+v", m)
		}
		mayBeZero := slices.Contains([]string{"retransmits", "jitter", "lost_packets", "loss"}, m.Name) || strings.Contains(m.Name, "cpu_") || strings.HasPrefix(m.Name, "memory_")
		for _, v := range m.Samples {
			if math.IsNaN(v) || math.IsInf(v, 0) || v < 0 || v == 0 && !mayBeZero {
				t.Errorf("impossible: %+v", m)
			}
		}
	}
}

func encodings(text string) map[string][]byte {
	text = strings.TrimPrefix(text, "\ufeff")
	windows := strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\n", "\r\n")
	all := map[string][]byte{"CRLF": []byte(windows), "UTF-8 with a mark": []byte("\ufeff" + text)}
	for name, order := range map[string]binary.AppendByteOrder{"UTF-16LE": binary.LittleEndian, "UTF-16BE": binary.BigEndian} {
		for _, unit := range utf16.Encode([]rune("\ufeff" + windows)) {
			all[name] = order.AppendUint16(all[name], unit)
		}
	}
	return all
}

func checkEncodings(t *testing.T, text string, want toolout.Output) {
	t.Helper()
	for name, data := range encodings(text) {
		if got, err := toolout.Parse(data); !reflect.DeepEqual(got, want) {
			t.Errorf("in %s: %+v, %v", name, got, err)
		}
	}
}

// checkPrefixes cuts a small text at every byte. A big one is cut at every byte of its end, and at intervals before.
func checkPrefixes(t *testing.T, text string) {
	t.Helper()
	out, _ := toolout.Parse([]byte(text))
	whole := figuresOf(out)
	stride, tail := 1, len(text)
	if len(text) > 1800 {
		stride, tail = len(text)/60, 500_000/len(text)
	}
	for n := range len(text) {
		if n%stride != 0 && n < len(text)-tail {
			continue
		}
		part, err := toolout.Parse([]byte(text[:n]))
		checkInvariants(t, part, err)
		for id, samples := range figuresOf(part) {
			if len(samples) > len(whole[id]) || !slices.Equal(samples, whole[id][:len(samples)]) {
				t.Fatalf("the first %d bytes give %s = %v, and the whole gives %v", n, id, samples, whole[id])
			}
		}
	}
}

func fuzz(f *testing.F, tool toolout.Tool, examples []example) {
	for _, e := range examples {
		f.Add([]byte(e.text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		out, err := toolout.ParseAs(tool, data)
		checkInvariants(t, out, err)
	})
}
