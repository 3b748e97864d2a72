package runfolder

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"path/filepath"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"tilemark/internal/record"
	"tilemark/internal/support/textfile"
)

// EncodeSummary returns the content of summary.json. A list that is always
// present comes out as [] when empty, never as null.
func EncodeSummary(s record.Summary) ([]byte, error) {
	compact, err := compactSummary(s)
	return indented(compact), err
}

func compactSummary(s record.Summary) ([]byte, error) {
	s.Format = cmp.Or(s.Format, record.Format)
	s.Reasons, s.Labels, s.Metrics = list(s.Reasons), list(s.Labels), listMetrics(s.Metrics)
	s.Setup.Instances, s.Steps = list(s.Setup.Instances), list(s.Steps)
	for i := range s.Steps {
		step := &s.Steps[i]
		step.Reasons, step.Operations = list(step.Reasons), list(step.Operations)
		step.Metrics = listMetrics(step.Metrics)
		step.Instances = list(step.Instances)
		if step.Cause != nil {
			cause := *step.Cause
			cause.Rules = list(cause.Rules)
			step.Cause = &cause
		}
	}
	return encodeCompact(s)
}

// EncodeComparison returns a comparison as indented JSON. As in a summary, an empty list comes out as [].
func EncodeComparison(c record.Comparison) ([]byte, error) {
	c.Rows, c.Differences = list(c.Rows), list(c.Differences)
	return encodeIndented(c)
}

// list returns a copy that is not nil.
func list[T any](items []T) []T { return append([]T{}, items...) }

func listMetrics(metrics []record.Metric) []record.Metric {
	metrics = list(metrics)
	for i := range metrics {
		metrics[i].Samples = list(metrics[i].Samples)
	}
	return metrics
}

// document is what is stored as one JSON text.
type document interface {
	record.Summary | record.StepPlan | record.Account | record.Comparison | hashes
}

func encodeIndented[T document](value T) ([]byte, error) {
	compact, err := encodeCompact(value)
	return indented(compact), err
}

func encodeCompact[T document](value T) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSpace(out.Bytes()), err
}

func indented(compact []byte) []byte {
	var out bytes.Buffer
	if json.Indent(&out, compact, "", "  ") != nil {
		return nil // the encoder failed, and has said why
	}
	out.WriteByte('\n')
	return out.Bytes()
}

// summaryText returns the JSON of a summary. In a run folder, that includes the changes in its journal.
func summaryText(dir, path string) ([]byte, error) {
	var journal, data []byte
	var err error
	journalPath := filepath.Join(dir, journalFile)
	if dir == "" {
		data, err = textfile.ReadFile(path, summaryLimit) // it may come through a pipe
	} else {
		// The journal is read first. If a live run then rewrites the summary, that has all that the journal had.
		journal, err = readFile(journalPath, summaryLimit)
		if err == nil || errors.Is(err, fs.ErrNotExist) {
			data, err = readFile(path, summaryLimit)
		}
	}
	if err != nil {
		return nil, err
	}
	// A summary that passed through Windows may have a byte-order mark, or be UTF-16.
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, inputErrorf(path, "is not text: %v", err)
	}
	return replay(data, journalPath, journal)
}

func decodeSummary(path string, data []byte) (summary record.Summary, partial bool, err error) {
	// The format is read alone, because a newer one may have changed the other fields' types.
	var head struct {
		Format int `json:"format"`
	}
	err = json.Unmarshal(data, &head)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		line := 1 + bytes.Count(data[:min(syntax.Offset, int64(len(data)))], []byte("\n"))
		return summary, false, inputErrorf(path, "is not valid JSON, at line %d: %v", line, err)
	}
	if err != nil || head.Format < 1 {
		return summary, false, inputErrorf(path, `is not a tilemark summary: it has no "format" number`)
	}
	if head.Format > record.Format {
		return summary, false, inputErrorf(path,
			"has format %d, and this tilemark reads formats up to %d; upgrade tilemark",
			head.Format, record.Format)
	}
	// What is absent must not be taken for false, or for zero.
	var stated struct {
		Complete *bool
		Metrics  []struct{ Value *float64 }
	}
	err = cmp.Or(json.Unmarshal(data, &summary), json.Unmarshal(data, &stated))
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return summary, false, inputErrorf(path, "is damaged: %q cannot hold this %s", mismatch.Field, mismatch.Value)
	}
	if err != nil {
		return summary, false, inputErrorf(path, "is damaged: %v", err)
	}
	for i, m := range summary.Metrics {
		if stated.Metrics[i].Value != nil {
			continue
		} else if len(m.Samples) == 0 {
			return summary, false, inputErrorf(path,
				"is damaged: its metric %q has neither a value nor samples", m.Name)
		}
		summary.Metrics[i].Value = record.Mean(m.Samples)
	}
	return summary, stated.Complete != nil && !*stated.Complete, nil
}
