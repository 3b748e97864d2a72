package study

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Fault is one thing wrong with a study.
type Fault struct {
	// Source is the file's name, or the flag that gave the value.
	Source string
	// Line and Column count from 1. They are 0 for a flag, and for a file as a whole.
	Line, Column int
	Message      string
}

// String reads like `shop.yaml:9:7: unknown key "p999"`.
func (f Fault) String() string {
	if f.Line == 0 {
		return f.Source + ": " + f.Message
	}
	return fmt.Sprintf("%s:%d:%d: %s", f.Source, f.Line, f.Column, f.Message)
}

// Faults is the error of a bad study: all that is wrong, in the file's order and then the flags'.
type Faults struct {
	List []Fault
}

// Error gives one fault a line.
func (f *Faults) Error() string {
	lines := make([]string, len(f.List))
	for i, fault := range f.List {
		lines[i] = fault.String()
	}
	return strings.Join(lines, "\n")
}

// finding is a fault as it is first noted.
type finding struct {
	at      position
	message string
	// advice ends the message. It waits until every kind has declared its keys.
	advice func() string
}

func findingf(at position, format string, args ...any) *finding {
	return &finding{at: at, message: fmt.Sprintf(format, args...)}
}

func (f *finding) fault() Fault {
	fault := Fault{Source: f.at.origin.name, Message: f.message}
	if f.at.origin.order == 0 {
		fault.Line, fault.Column = f.at.line, f.at.column
	}
	if f.advice != nil {
		fault.Message += f.advice()
	}
	return fault
}

// Err returns nil, or a *Faults with everything wrong in the study. Call it
// after the kinds have decoded their sections.
func (d *Document) Err() error {
	d = d.top()
	findings := slices.Concat(d.findings, d.variantFindings())
	if len(findings) == 0 {
		return nil
	}
	slices.SortStableFunc(findings, func(a, b *finding) int {
		return cmp.Or(a.at.origin.order-b.at.origin.order, a.at.line-b.at.line, a.at.column-b.at.column)
	})
	secrets := d.secrets()
	faults, seen := &Faults{}, map[Fault]bool{}
	for _, f := range findings {
		fault := f.fault()
		if origin := f.at.origin; origin.brief != "" && secrets.origins[origin] {
			fault.Source = origin.brief
		}
		fault.Source = oneLine.Replace(fault.Source)
		fault.Message = oneLine.Replace(secrets.replacer.Replace(fault.Message))
		if !seen[fault] {
			seen[fault] = true
			faults.List = append(faults.List, fault)
		}
	}
	return faults
}

var oneLine = strings.NewReplacer("\n", `\n`, "\r", `\r`)
