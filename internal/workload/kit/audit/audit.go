// Package audit checks an application's data after a step: that it holds every
// acknowledged write, and that its invariants hold.
package audit

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"iter"
	"strings"

	"tilemark/internal/record"
	"tilemark/internal/workload/kit/sqldb"
)

// Report counts the violations of each kind, and keeps the first as an example.
type Report struct {
	violations []violation
	total      int
}

type violation struct {
	what    string
	count   int64
	example string
}

// Add records a violation. What names its kind, in the plural: "Acknowledged bids that are not stored".
func (r *Report) Add(what, example string) {
	r.total++
	for i := range r.violations {
		if r.violations[i].what == what {
			r.violations[i].count++
			return
		}
	}
	r.violations = append(r.violations, violation{what, 1, example})
}

// Findings returns a sentence for each kind of violation.
func (r *Report) Findings() (findings []string) {
	for _, b := range r.violations {
		findings = append(findings, fmt.Sprintf("%s: %d, such as %s.", b.what, b.count, b.example))
	}
	return findings
}

// Check looks for one acknowledged write.
type Check func(c *sqldb.Conn, write record.Write, report *Report) error

// Stored checks a kind of write that is one row.
type Stored struct {
	// OwnerAndValue selects the owner and the value of the row whose key it is given.
	OwnerAndValue sqldb.Statement
	// Lost and Altered name the two kinds of violation.
	Lost, Altered string
	// Example is a format for a write's key, owner and value.
	Example string
}

// Check is the Check for this kind of write.
func (s Stored) Check(c *sqldb.Conn, write record.Write, report *Report) error {
	var owner, value int64
	switch err := c.Row(s.OwnerAndValue, write.Key).Scan(&owner, &value); {
	case errors.Is(err, sql.ErrNoRows):
		report.Add(s.Lost, fmt.Sprintf(s.Example, write.Key, write.Owner, write.Value))
	case err != nil:
		return err
	case owner != write.Owner || value != write.Value:
		stored := fmt.Sprintf(s.Example, write.Key, owner, value)
		report.Add(s.Altered, fmt.Sprintf(s.Example, write.Key, write.Owner, write.Value)+", stored as "+stored)
	}
	return nil
}

// Invariant is a rule that the stored data must keep.
type Invariant struct {
	// What names the violations.
	What string
	// Offenders returns a row of numbers for each violation: the operands of the format Example.
	Offenders sqldb.Statement
	Arguments []any
	Example   string
}

func (in Invariant) check(c *sqldb.Conn, report *Report) error {
	numbers := make([]int64, strings.Count(in.Example, "%d"))
	into, operands := make([]any, len(numbers)), make([]any, len(numbers))
	for i := range numbers {
		into[i] = &numbers[i]
	}
	return c.Each(func(row sqldb.Row) error {
		err := row.Scan(into...)
		for i, number := range numbers {
			operands[i] = number
		}
		report.Add(in.What, fmt.Sprintf(in.Example, operands...))
		return err
	}, in.Offenders, in.Arguments...)
}

// Rules is an application's whole audit.
type Rules struct {
	// Writes holds the check for each kind of write.
	Writes     map[string]Check
	Invariants []Invariant
	// Lost, if not nil, is told of each write that fails its check.
	Lost func()
}

// Run returns a sentence for each kind of violation, with a count and an example. The application can go on meanwhile.
func (r Rules) Run(ctx context.Context, db *sqldb.DB, writes iter.Seq2[record.Write, error]) ([]string, error) {
	var report Report
	for write, err := range writes {
		before := report.total
		if check, known := r.Writes[write.Kind]; err == nil && !known {
			err = fmt.Errorf("unknown kind of write %q", write.Kind)
		} else if err == nil {
			// Each write gets a snapshot of its own, which is therefore later than its acknowledgement.
			err = db.Read(ctx, func(c *sqldb.Conn) error { return check(c, write, &report) })
		}
		if err != nil {
			return nil, fmt.Errorf("auditing the writes: %w", err)
		}
		if report.total > before && r.Lost != nil {
			r.Lost()
		}
	}
	for _, invariant := range r.Invariants {
		if err := db.Read(ctx, func(c *sqldb.Conn) error { return invariant.check(c, &report) }); err != nil {
			return nil, fmt.Errorf("auditing the invariants: %w", err)
		}
	}
	return report.Findings(), nil
}
