package report

import (
	"strings"

	"github.com/charmbracelet/x/ansi"
)

const textWidth = 100

// textPage lays out paragraphs and tables for a terminal or a log.
type textPage struct{ strings.Builder }

func (p *textPage) line(text string) {
	p.WriteString(strings.TrimRight(text, " ") + "\n")
}

func (p *textPage) heading(text string) {
	p.line("")
	p.wrap("", text)
}

// wrap writes a paragraph after a prefix, and indents its further lines to match.
// It breaks only at spaces, so that a path or an option can be copied whole.
func (p *textPage) wrap(prefix, text string) {
	line, empty := prefix, true
	for word := range strings.SplitAfterSeq(text, " ") {
		if !empty && ansi.StringWidth(line+strings.TrimRight(word, " ")) > textWidth {
			p.line(line)
			line = strings.Repeat(" ", len(prefix))
		}
		line, empty = line+word, false
	}
	p.line(line)
}

// table writes nothing for a table without rows. It never cuts a name or a
// figure, so a wide one first moves its columns closer, and then overflows.
func (p *textPage) table(title string, t table) {
	if len(t.Rows) == 0 {
		return
	}
	head := make([]cell, len(t.Columns))
	for i, col := range t.Columns {
		head[i].Text = col.Title
	}
	rows := append([][]cell{head}, t.Rows...)
	widths, total := make([]int, len(head)), 0
	for i := range widths {
		for _, row := range rows {
			widths[i] = max(widths[i], ansi.StringWidth(row[i].Text))
		}
		total += widths[i]
	}
	// Columns are two spaces apart, but for as many of the first as must be closer to fit.
	tight := total + 2*(len(widths)-1) - textWidth
	p.heading(title)
	for _, row := range rows {
		texts := make([]string, len(row))
		for i, c := range row {
			padding := strings.Repeat(" ", widths[i]-ansi.StringWidth(c.Text))
			if texts[i] = c.Text + padding; t.Columns[i].Numeric {
				texts[i] = padding + c.Text
			}
			if i >= tight {
				texts[i] += " "
			}
		}
		p.line(strings.Join(texts, " "))
	}
	if t.Footnote != "" {
		p.wrap("", t.Footnote)
	}
}
