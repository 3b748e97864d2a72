package report

import (
	"slices"

	"github.com/dustin/go-humanize"

	"tilemark/internal/record"
	"tilemark/internal/report/phrase"
)

// dash stands for what was not measured.
const dash = "-"

// table is figures ready to show, in any format. Its strings hold no control characters.
type table struct {
	Columns []column
	Rows    [][]cell
	// Footnote says what was left out.
	Footnote string
	// Compact is a hint that the table should take only the width that it needs, whatever its section's layout.
	Compact bool
}

// titled is a table under its own heading.
type titled struct {
	Title string
	Table table
}

type column struct {
	Title string
	// Numeric columns are aligned to the right.
	Numeric bool
}

func words(title string) column   { return column{Title: title} }
func numbers(title string) column { return column{Title: title, Numeric: true} }

type cell struct {
	Text string
	// Class names the cell's emphasis, such as "alarm", and Link is the ID of the block that it leads to.
	Class, Link string
	// Bar is the per cent of a bar to fill beside the text. Zero means no bar. A format may ignore all three.
	Bar int
}

func plain(text string) cell {
	text = phrase.Line(text)
	if text == "" {
		text = dash
	}
	return cell{Text: text}
}

func count(n int64) cell { return plain(humanize.Comma(n)) }

// optional formats a value that may be absent.
func optional[T ~float64](value *T, format func(T) string) cell {
	if value == nil {
		return plain("")
	}
	return plain(format(*value))
}

// unfinished stands in for the verdict of a step that has none.
const unfinished record.Verdict = "unfinished"

func verdictCell(verdict record.Verdict) cell {
	c := plain(string(verdict))
	c.Class = "verdict " + c.Text
	return c
}

// alarm marks a cell that needs attention.
func (c cell) alarm(on bool) cell {
	if on {
		c.Class = "alarm"
	}
	return c
}

func (t *table) add(cells ...cell) { t.Rows = append(t.Rows, cells) }

// compacted returns the table with the hint Compact set.
func (t table) compacted() table {
	t.Compact = true
	return t
}

// drop removes a column.
func (t *table) drop(title string) {
	if i := t.column(title); i >= 0 {
		t.Columns = slices.Delete(t.Columns, i, i+1)
		for r, row := range t.Rows {
			t.Rows[r] = slices.Delete(row, i, i+1)
		}
	}
}

// dropEmpty removes those of the named columns that hold only dashes.
func (t *table) dropEmpty(titles ...string) {
	for _, title := range titles {
		i := t.column(title)
		if !slices.ContainsFunc(t.Rows, func(row []cell) bool { return row[i].Text != dash && row[i].Text != "" }) {
			t.drop(title)
		}
	}
}

func (t *table) column(title string) int {
	return slices.IndexFunc(t.Columns, func(c column) bool { return c.Title == title })
}
