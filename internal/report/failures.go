package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"

	"tilemark/internal/record"
	"tilemark/internal/report/phrase"
)

// failuresOf lists a step's classes of failure, the commonest first, like "timeout: 212 in JoinAuction".
// Each takes its example from the operation that had the most.
func failuresOf(step record.Step) bulletList {
	type class struct {
		worst      record.Failure
		in         string
		total      int64
		operations int
	}
	var classes []class
	name := phrase.Names(step.Operations)
	for _, op := range step.Operations {
		if op.Class == record.Group {
			continue
		}
		for _, f := range op.Failures {
			i := slices.IndexFunc(classes, func(c class) bool { return c.worst.Class == f.Class })
			if i < 0 {
				i = len(classes)
				classes = append(classes, class{})
			}
			c := &classes[i]
			if c.operations == 0 || f.Count > c.worst.Count {
				c.worst, c.in = f, name(op.Instance, op.Name)
			}
			c.total += f.Count
			c.operations++
		}
	}
	slices.SortStableFunc(classes, func(a, b class) int { return cmp.Compare(b.total, a.total) })
	var failures bulletList
	for _, c := range classes {
		where := c.in
		if c.operations > 1 {
			where = fmt.Sprintf("%d operations, %s of them in %s", c.operations, humanize.Comma(c.worst.Count), c.in)
		}
		failures = append(failures, bullet{
			Sentence: fmt.Sprintf("%s: %s in %s", phrase.Line(string(c.worst.Class)), humanize.Comma(c.total), where),
			Example:  phrase.Line(c.worst.Example),
		})
	}
	return failures
}
