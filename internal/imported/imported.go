// Package imported makes one result of other tools' output.
package imported

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"tilemark/internal/record"
	"tilemark/internal/toolout"
)

// File is one that has been parsed.
type File struct {
	Name   string
	Digest [sha256.Size]byte
	toolout.Output
}

// Summary takes the files of one tool for repeats. Each metric names its tool as its job, so that two tools' figures are never pooled.
func Summary(files []File, now time.Time) record.Summary {
	s := record.Summary{Format: record.Format, Complete: true, Verdict: record.Pass, Labels: []record.Label{record.Imported}, Started: now, Updated: now}
	var tools []string
	versions, settings := map[string][]string{}, map[string][]string{}
	for i, file := range files {
		tool, name := string(file.Tool), filepath.Base(file.Name)
		tools = added(tools, tool)
		for _, m := range file.Metrics {
			m.Of.Job = tool
			s.Metrics = append(s.Metrics, m)
		}
		for _, note := range file.Notes {
			s.Notes = append(s.Notes, name+": "+note)
		}
		if twin := slices.IndexFunc(files[:i], func(f File) bool { return f.Digest == file.Digest }); twin >= 0 {
			s.Notes = append(s.Notes, fmt.Sprintf("%s is a copy of %s. It counts as a repeat, and makes the result look steadier than it is.", name, filepath.Base(files[twin].Name)))
		}
		if file.Version != "" {
			versions[tool] = added(versions[tool], file.Version)
		}
		for key, value := range file.Settings {
			settings[tool+" "+key] = added(settings[tool+" "+key], value)
		}
	}
	s.Name, s.Metrics = strings.Join(tools, ", "), record.Join(s.Metrics)
	s.Setup.Tools, s.Setup.ToolSettings = agreed(&s, "the version of ", versions), agreed(&s, "", settings)
	return s
}

func added(texts []string, text string) []string {
	if slices.Contains(texts, text) {
		return texts
	}
	return append(texts, text)
}

// agreed joins each fact's values, and notes those on which the files differ.
func agreed(s *record.Summary, prefix string, facts map[string][]string) map[string]string {
	joined := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(facts)) {
		if joined[name] = strings.Join(facts[name], "; "); len(facts[name]) > 1 {
			s.Notes = append(s.Notes, fmt.Sprintf("The files may not be repeats of one test: %s%s is %s.", prefix, name, joined[name]))
		}
	}
	return joined
}
