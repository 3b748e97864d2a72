package phrase

import (
	"strings"
	"testing"
	"time"

	"tilemark/internal/record"
)

func TestPhrases(t *testing.T) {
	for _, c := range [][2]string{
		{Line(" a\x1b[2J\x1b]0;title\x07b\r\nc\u202e\x00 "), "ab  c"},
		{Line("café \xff 東京"), "café \uFFFD 東京"},
		{strings.Join(Lines("one\r\n\ttwo\n"), "|"), "one|    two"},
		{Number(0), "0"},
		{Number(0.04216), "0.0422"},
		{Number(99.94), "99.9"},
		{Number(99.96), "100"},
		{Number(1234567.8), "1,234,568"},
		{Percent(0), "0%"},
		{Percent(0.001), "<1%"},
		{Percent(1), "100%"},
		{Percent(1.001), "101%"},
		{Duration(1500 * time.Millisecond), "1.5 s"},
		{Duration(59600 * time.Millisecond), "1 min"},
		{Duration(125 * time.Second), "2 min 5 s"},
		{Duration(70*time.Minute + 10*time.Second), "1 h 10 min"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

func TestStepThroughput(t *testing.T) {
	metric := func(of record.Subject, value float64) record.Metric {
		return record.NewMetric(record.Throughput, of, record.OpsPerSecond, record.Higher, value)
	}
	step := record.Step{Metrics: []record.Metric{metric(record.Subject{Operation: "home"}, 1)}}
	if got, found := StepThroughput(step); found {
		t.Errorf("one operation's throughput, %v, was taken for the step's", got)
	}
	step.Metrics = append(step.Metrics, metric(record.Subject{Instance: "a"}, 2), metric(record.Subject{Instance: "b"}, 3))
	if got, _ := StepThroughput(step); got != 5 {
		t.Errorf("got %v, want the instances' sum", got)
	}
	step.Metrics = append(step.Metrics, metric(record.Subject{Users: 9}, 6))
	if got, _ := StepThroughput(step); got != 6 {
		t.Errorf("got %v, want the step's own metric", got)
	}
}
