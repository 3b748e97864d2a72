package toolout

import "strings"

// readRuns gives add each run that reaches its footer, from its banner on, and notes the others.
// A killed run may stop within a line, so neither mark has to begin one.
func readRuns(text, banner, footer string, add func(r *reading, run string) error) (Output, error) {
	var r reading
	if err := r.addRuns(text, banner, footer, add); err != nil {
		return Output{}, err
	}
	return r.output()
}

// addRuns is readRuns for one part of a file.
func (r *reading) addRuns(text, banner, footer string, add func(r *reading, run string) error) error {
	pieces := strings.Split(text, footer)
	runs, rest := pieces[:len(pieces)-1], pieces[len(pieces)-1]
	if len(runs) == 0 {
		return truncated("no run reaches the line %q", footer)
	}
	unfinished := strings.Count(rest, banner)
	for _, run := range runs {
		start := max(strings.LastIndex(run, banner), 0)
		unfinished += strings.Count(run[:start], banner)
		if err := add(r, run[start:]); err != nil {
			return err
		}
	}
	r.noteUnfinished(unfinished)
	return nil
}
