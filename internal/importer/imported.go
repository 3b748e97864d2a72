// Package importer makes one result of other tools' output.
package importer

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"tilemark/internal/importer/toolout"
	"tilemark/internal/record"
)

// File is a tool's output file that has been parsed.
type File struct {
	Name   string
	Digest [sha256.Size]byte
	toolout.Output
}

// Summary makes a result of some files. The files of one tool count as repeats if their tests had the same conditions.
// Each metric names its tool as its job, so that two tools' figures are never pooled.
func Summary(files []File, now time.Time) record.Summary {
	s := record.Summary{
		Format: record.Format, Complete: true, Verdict: record.Pass,
		Labels: []record.Label{record.Imported}, Started: now, Updated: now,
	}
	var tools []string
	versions, settings := map[string][]string{}, map[string][]string{}
	differing := differingConditions(files)
	for i, file := range files {
		tool, name := string(file.Tool), filepath.Base(file.Name)
		if twin := slices.IndexFunc(files[:i], func(f File) bool { return f.Digest == file.Digest }); twin >= 0 {
			original := filepath.Base(files[twin].Name)
			s.Notes = append(s.Notes, fmt.Sprintf("%s is a copy of %s, so it is left out.", name, original))
			continue
		}
		tools = added(tools, tool)
		for _, m := range file.Metrics {
			test := file.test(m.Of)
			if keys := differing[test]; keys != nil {
				m.Of.Instance = file.nameApart(test, keys)
				s.Notes = added(s.Notes, fmt.Sprintf(
					"The files of %s differ in %s, so they are different tests.", tool, strings.Join(keys, ", ")))
			}
			m.Of.Job = tool
			s.Metrics = append(s.Metrics, m)
		}
		for _, note := range file.Notes {
			s.Notes = append(s.Notes, name+": "+note)
		}
		if file.Version != "" {
			versions[tool] = added(versions[tool], file.Version)
		}
		for key, value := range file.Settings {
			settings[tool+" "+key] = added(settings[tool+" "+key], value)
		}
	}
	s.Name = strings.Join(tools, ", ")
	s.Metrics = record.Join(s.Metrics)
	s.Setup.Tools, s.Setup.ToolSettings = joined(versions), joined(settings)
	for _, tool := range tools {
		if len(versions[tool]) > 1 {
			s.Notes = append(s.Notes,
				fmt.Sprintf("The files come from several versions of %s: %s.", tool, s.Setup.Tools[tool]))
		}
	}
	return s
}

func added(texts []string, text string) []string {
	if slices.Contains(texts, text) {
		return texts
	}
	return append(texts, text)
}

// joined gives each fact's values as one text.
func joined(facts map[string][]string) map[string]string {
	texts := map[string]string{}
	for name, values := range facts {
		texts[name] = strings.Join(values, "; ")
	}
	return texts
}
