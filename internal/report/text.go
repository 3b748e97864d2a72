package report

import (
	"fmt"
	"io"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

const textWidth = 100

// renderText writes a document for a terminal or a log.
func renderText(w io.Writer, doc document) error {
	var p textPage
	p.outcome(doc.Outcome)
	p.section(newSection("", wide, paragraph(doc.Context), doc.Notes, doc.Labels))
	for _, s := range doc.Sections {
		p.section(s)
	}
	if doc.Footer != "" {
		p.paragraph(doc.Footer)
	}
	_, err := io.WriteString(w, p.String())
	return err
}

// textPage lays out paragraphs and tables.
type textPage struct{ strings.Builder }

func (p *textPage) outcome(o outcome) {
	verdict := strings.ToUpper(o.Verdict)
	if o.Incomplete {
		verdict += " (incomplete)"
	}
	p.wrap("", fmt.Sprintf("%s  %s: %s", verdict, o.Name, o.Headline))
	if o.Range != "" {
		p.wrap("", o.Range)
	}
	p.bullets(o.Reasons)
	for _, f := range o.Findings {
		p.paragraph(f.Title + ": " + f.Figure)
		if f.Detail != "" {
			p.wrap("  ", f.Detail)
		}
		p.bullets(f.Reasons)
	}
}

func (p *textPage) section(s section) {
	if s.Title != "" && len(s.Content) > 0 {
		p.paragraph(s.Title)
	}
	p.content(s.Content)
}

func (p *textPage) content(blocks content) {
	for _, b := range blocks {
		switch b := b.(type) {
		case heading:
			p.paragraph(string(b))
		case paragraph:
			p.paragraph(string(b))
		case caption:
			p.wrap("", string(b))
		case preformatted:
			p.line(string(b))
		case bulletList:
			p.bullets(b)
		case factList:
			for _, f := range b {
				p.wrap("  - ", strings.TrimSuffix(f.Name+": "+f.Value, ": "))
			}
		case table:
			p.table(b)
		case cardList:
			for _, c := range b {
				p.paragraph(c.Title + ": " + c.Verdict.Text)
				p.table(c.Table)
			}
		case collapsible:
			p.paragraph(strings.TrimSuffix(b.Title+": "+b.Verdict.Text, ": "))
			if b.Remark != "" {
				p.wrap("  ", b.Remark)
			}
			p.content(b.Content)
		case figureList, barChart:
			// Text has no pictures.
		}
	}
}

func (p *textPage) bullets(list bulletList) {
	for _, b := range list {
		p.wrap("  - ", b.Sentence)
		for _, line := range b.Quoted {
			p.wrap("      ", line)
		}
		if b.Example != "" {
			p.wrap("    example: ", b.Example)
		}
	}
}

// table never cuts a name or a figure, so a wide one first moves its columns closer, and then overflows.
func (p *textPage) table(t table) {
	head := make([]cell, len(t.Columns))
	for i, col := range t.Columns {
		head[i].Text = col.Title
	}
	rows := append([][]cell{head}, t.Rows...)
	widths := make([]int, len(head))
	total := 0
	for i := range widths {
		for _, row := range rows {
			widths[i] = max(widths[i], ansi.StringWidth(row[i].Text))
		}
		total += widths[i]
	}
	// Columns are two spaces apart. If that is too wide, the first few are only one space apart.
	tight := total + 2*(len(widths)-1) - textWidth
	for _, row := range rows {
		texts := make([]string, len(row))
		for i, c := range row {
			padding := strings.Repeat(" ", widths[i]-ansi.StringWidth(c.Text))
			if t.Columns[i].Numeric {
				texts[i] = padding + c.Text
			} else {
				texts[i] = c.Text + padding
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

// paragraph writes text after a blank line.
func (p *textPage) paragraph(text string) {
	p.line("")
	p.wrap("", text)
}

// wrap writes text after a prefix, and indents its further lines to match.
// It breaks only at spaces, so that a path or an option can be copied whole.
func (p *textPage) wrap(prefix, text string) {
	line, empty := prefix, true
	for word := range strings.SplitAfterSeq(text, " ") {
		if !empty && ansi.StringWidth(line+strings.TrimRight(word, " ")) > textWidth {
			p.line(line)
			line = strings.Repeat(" ", len(prefix))
		}
		line += word
		empty = false
	}
	p.line(line)
}

func (p *textPage) line(text string) {
	p.WriteString(strings.TrimRight(text, " ") + "\n")
}
