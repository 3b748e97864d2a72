package report

// document is a report that is ready to be rendered in any format.
//
// Every string in it is plain text, and may come from a user.
// A renderer must escape whatever has a meaning in its own format.
type document struct {
	Outcome outcome
	// Context, Notes and Labels qualify the outcome, and stand beside it. They and the footer are set
	// only in the full form. The short form ends with sections of notes and labels instead.
	Context  string
	Notes    bulletList
	Labels   factList
	Sections []section
	Footer   string
}

// outcome is the conclusion with which every report opens.
type outcome struct {
	Name    string
	Verdict string
	// Headline reads like "maximum 6,250 users" or "2 of 3 steps passed".
	Headline string
	// KeepCase is true if the headline starts with a score or a name.
	KeepCase bool
	// Range is a sentence on where another run would probably land, if the run says that.
	Range      string
	Incomplete bool
	Reasons    bulletList
	Findings   []finding
}

// finding is one of the main results of a run, such as its maximum or the lowest load that did not pass.
type finding struct {
	Title, Figure, Detail string
	Reasons               bulletList
}

// section is one part of a report. It has no title if its blocks have their own.
type section struct {
	Title   string
	Layout  layout
	Content content
}

// newSection leaves out the blocks that are empty.
func newSection(title string, l layout, blocks ...block) section {
	s := section{Title: title, Layout: l}
	s.Content.add(blocks...)
	return s
}

// layout is a hint on how to arrange a section. A format may ignore it.
type layout int

const (
	wide       layout = iota // tables take the whole width
	compact                  // tables take only the width that they need
	heatMap                  // the cells of tables are tiles of colour
	sideBySide               // charts stand in one row
	gallery                  // charts stand in as many rows as they need
	factSheet                // facts stand in a row, above compact tables
)

// content is a sequence of blocks, none of them empty.
type content []block

// add appends those of the blocks that are not empty.
func (c *content) add(blocks ...block) {
	for _, b := range blocks {
		if !b.empty() {
			*c = append(*c, b)
		}
	}
}

// addTitled appends a block under a heading, or nothing if the block is empty.
func (c *content) addTitled(title string, b block) {
	if !b.empty() {
		c.add(heading(title), b)
	}
}

// block is a piece of content. The kinds are table, and those that follow here. A renderer handles them all.
type block interface{ empty() bool }

// heading is the title of the blocks that follow it within a section.
type heading string

// paragraph is text that stands by itself.
type paragraph string

// caption is text that explains the block next to it.
type caption string

// preformatted is text whose lines and spaces must be kept.
type preformatted string

// bulletList is a list of sentences.
type bulletList []bullet

type bullet struct {
	Sentence string
	// Quoted holds lines that the sentence quotes, such as the end of a node's log.
	Quoted []string
	// Example is one instance of what the sentence describes.
	Example string
}

// factList is a list of names, each with its value.
type factList []fact

type fact struct{ Name, Value string }

// cardList is a set of like tables, which stand side by side where there is room.
type cardList []card

type card struct {
	Title   string
	Verdict cell
	Table   table
}

// collapsible is content that a reader can show or hide, in a format that allows it.
type collapsible struct {
	// ID is what the Link of a cell refers to. It, the verdict and the remark are optional.
	ID      string
	Title   string
	Verdict cell
	Remark  string
	Open    bool
	Content content
}

// figureList is a set of charts. A format without pictures leaves it out.
type figureList []*figure

// barChart is groups of horizontal bars. A format without pictures leaves it out.
type barChart struct {
	Groups  []barGroup
	Caption string
}

func (h heading) empty() bool      { return h == "" }
func (p paragraph) empty() bool    { return p == "" }
func (c caption) empty() bool      { return c == "" }
func (p preformatted) empty() bool { return p == "" }
func (l bulletList) empty() bool   { return len(l) == 0 }
func (l factList) empty() bool     { return len(l) == 0 }
func (l cardList) empty() bool     { return len(l) == 0 }
func (c collapsible) empty() bool  { return len(c.Content) == 0 && c.Verdict.Text == "" }
func (l figureList) empty() bool   { return len(l) == 0 }
func (c barChart) empty() bool     { return len(c.Groups) == 0 }
func (t table) empty() bool        { return len(t.Rows) == 0 }
