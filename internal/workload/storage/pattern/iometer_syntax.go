package pattern

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// An .icf file is a series of headings, which start with an apostrophe, each with the lines of its values.

type icf struct {
	// setup holds the values of the test's own headings, by heading.
	setup    map[string][]string
	specs    []*accessSpec
	managers [][]*icfWorker
}

type accessSpec struct {
	name, assignment string
	lines            []row
}

type icfWorker struct {
	kind           string
	specs, targets []string
	// queue and extent are the rows of its default target settings.
	queue, extent row
}

// row is a line of values, with its number in the file.
type row struct {
	line int
	text string
}

// number returns a value by its place, or a fallback if the row is too short, as older versions' are.
func (r row) number(place int, what string, fallback, lowest, highest int64) (int64, error) {
	text := r.field(place)
	if text == "" {
		return fallback, nil
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < lowest || n > highest {
		return 0, fmt.Errorf("line %d: %s must be a whole number from %d to %d, and not %q",
			r.line, what, lowest, highest, text)
	}
	return n, nil
}

func (r row) field(place int) string {
	if fields := strings.Split(r.text, ","); place < len(fields) {
		return strings.TrimSpace(fields[place])
	}
	return ""
}

var (
	// columnTitles is the heading that stands between another and its values.
	columnTitles = regexp.MustCompile(`^(hours|start)\s`)
	opening      = regexp.MustCompile(`^(test setup|access specifications|manager list)`)
)

func parseICF(text string) (*icf, error) {
	f, heading, open := &icf{setup: map[string][]string{}}, "", ""
	for i, line := range strings.Split(text, "\n") {
		line = strings.TrimSpace(line)
		title, isHeading := strings.CutPrefix(line, "'")
		title = strings.ToLower(strings.TrimSpace(title))
		switch {
		case line == "" || isHeading && columnTitles.MatchString(title):
		case isHeading:
			heading = title
			if opening.MatchString(title) {
				open = opening.FindString(title)
			} else if strings.HasPrefix(title, "end "+open) {
				open = ""
			}
		case open == "test setup":
			f.setup[heading] = strings.Fields(line)
		case open != "":
			if err := f.take(heading, row{i + 1, line}); err != nil {
				return nil, err
			}
		}
	}
	if open != "" {
		return nil, fmt.Errorf("it ends within its %s; it may have been cut short", open)
	}
	return f, nil
}

func (f *icf) take(heading string, r row) error {
	switch {
	case strings.HasPrefix(heading, "access specification name"):
		// The name can hold commas.
		spec := &accessSpec{name: r.text}
		if comma := strings.LastIndex(r.text, ","); comma >= 0 && strings.Contains(heading, ",") {
			spec.name = strings.TrimSpace(r.text[:comma])
			spec.assignment = strings.ToUpper(strings.TrimSpace(r.text[comma+1:]))
		}
		f.specs = append(f.specs, spec)
	case strings.HasPrefix(heading, "size,"):
		if len(f.specs) == 0 {
			return fmt.Errorf("line %d: an access specification has no name", r.line)
		}
		spec := f.specs[len(f.specs)-1]
		spec.lines = append(spec.lines, r)
	case strings.HasPrefix(heading, "manager id"):
		f.managers = append(f.managers, nil)
	case heading == "worker":
		if len(f.managers) == 0 {
			return errors.New("a worker has no manager")
		}
		last := len(f.managers) - 1
		f.managers[last] = append(f.managers[last], &icfWorker{kind: "DISK"})
	case len(f.managers) > 0 && len(f.managers[len(f.managers)-1]) > 0:
		workers := f.managers[len(f.managers)-1]
		workers[len(workers)-1].take(heading, r)
	}
	return nil
}

func (w *icfWorker) take(heading string, r row) {
	switch {
	case heading == "worker type":
		w.kind = strings.ToUpper(r.field(0))
	case strings.Contains(heading, "of outstanding ios"):
		w.queue = r
	case strings.HasPrefix(heading, "disk maximum size"):
		w.extent = r
	case heading == "assigned access specs":
		w.specs = append(w.specs, r.text)
	case heading == "target":
		w.targets = append(w.targets, r.text)
	}
}
