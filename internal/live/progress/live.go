package progress

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"

	"tilemark/internal/record"
	"tilemark/internal/report/phrase"
)

// live keeps a few lines up to date at the foot of a terminal, and lets others scroll above them.
//
// Between writes the cursor rests on a blank line at the top of the area. So
// the area can be erased without counting its rows, which a resized terminal
// changes, and an echoed ^C or Enter does no harm.
type live struct {
	w      io.Writer
	size   func() (columns, rows int)
	colour bool

	now   facts  // has no phase when there is nothing to show
	drawn string // the area as it stands on the terminal
}

// sizeOf returns a function that gives the terminal's size.
// It asks the kernel, not the terminal, and so needs no reply on standard input.
func sizeOf(w io.Writer) func() (columns, rows int) {
	return func() (int, int) {
		if f, ok := w.(*os.File); ok {
			if columns, rows, err := term.GetSize(int(f.Fd())); err == nil && columns > 0 && rows > 0 {
				return columns, rows
			}
		}
		return 80, 24
	}
}

func (l *live) show(f facts) {
	l.now = f
	l.draw("")
}

func (l *live) finished(step record.Step) {
	mark, style := "?", yellow
	switch step.Verdict {
	case record.Pass:
		mark, style = "✓", green
	case record.Fail:
		mark, style = "✗", red
	default:
	}
	level := join(", ", phrase.Line(step.Variant), phrase.Stage(step.Name(), step.Load, step.Scale))
	verdict := l.paint(style, fmt.Sprintf("%s %-7s", mark, step.Verdict))
	head := fmt.Sprintf("%s %-7s %12s  ", verdict, stepName(step.Number), level)
	l.draw(l.hangingIndent(head, []string{outcome(step)}))
}

func (l *live) warn(text string) {
	l.draw(l.hangingIndent(l.paint(yellow, "warning:")+" ", phrase.Lines(text)))
}

func (l *live) close() { l.show(facts{}) }

// hangingIndent wraps lines to the right of a head or, on a narrow terminal, below it.
func (l *live) hangingIndent(head string, lines []string) string {
	const narrowest = 36
	columns, _ := l.size()
	indent := ansi.StringWidth(head)
	if columns-indent < narrowest {
		head = strings.Join(strings.Fields(head), " ") + "\n  "
		indent = 2
	}
	wrapped := ansi.Wrap(strings.Join(lines, "\n"), max(columns-indent-1, 1), "")
	return strings.TrimRight(head+strings.ReplaceAll(wrapped, "\n", "\n"+strings.Repeat(" ", indent)), " \n") + "\n"
}

// draw replaces the area in one write, after any text that is to stay above it.
func (l *live) draw(above string) {
	area := l.area()
	if above == "" && area == l.drawn {
		return
	}
	var erase string
	if l.drawn != "" {
		// Erasing from the second column keeps tmux from taking it for a clear screen, and saving that.
		erase = "\r " + ansi.EraseScreenBelow + "\r"
	}
	l.drawn = area
	_, _ = io.WriteString(l.w, erase+above+area)
}

// area returns what draws the area and brings the cursor back to its top.
func (l *live) area() string {
	columns, rows := l.size()
	if l.now.phase == "" || rows < 2 {
		return ""
	}
	width := columns - 1 // terminals differ on when a full line wraps
	lines := l.lines(width)
	lines = lines[:min(len(lines), rows-1)]
	for i, line := range lines {
		lines[i] = ansi.Truncate(line, width, "…")
	}
	return "\n" + strings.Join(lines, "\n") + "\r" + ansi.CursorUp(len(lines))
}

// lines lays out the area, with the most important facts first on each line.
func (l *live) lines(width int) []string {
	f := l.now
	phase := l.paint(bold, string(f.phase))
	if !f.underLoad() && f.inPhase >= 2*time.Second {
		phase += " for " + phrase.Duration(f.inPhase.Truncate(time.Second))
	}
	where := join(", ", f.turn, stepName(f.step), purposeOf(f.purpose))
	lines := []string{fit(width, phase, l.paint(bold, f.load), where)}
	if f.underLoad() {
		lines = append(lines, l.bar(width))
		nearest := f.nearest
		switch {
		case f.pressure > 1:
			nearest = l.paint(red, nearest)
		case f.pressure > 0.7:
			nearest = l.paint(yellow, nearest)
		}
		if both := join(separator, f.throughput, nearest); ansi.StringWidth(both) <= width {
			lines = append(lines, both)
		} else {
			lines = append(lines, f.throughput, nearest)
		}
		if f.failures != "" {
			lines = append(lines, l.paint(red, f.failures))
		}
	}
	if left := f.timeLeft(); left != "" {
		lines = append(lines, l.paint(faint, left))
	}
	return lines
}

func (l *live) bar(width int) string {
	const shortest, longest = 6, 40
	clock := l.now.clock()
	// The room is for the clock at its widest, so that the bar keeps its length.
	room := len("59 min 59 s of ") + len(phrase.Duration(l.now.timing.Total()))
	if l.now.timing.Total() < time.Minute {
		room = len("59 s of 59 s")
	}
	cells := min(longest, width-room-1)
	if cells < shortest {
		return clock
	}
	full := int(float64(cells) * float64(l.now.elapsed) / float64(max(l.now.timing.Total(), 1)))
	return l.paint(cyan, strings.Repeat("█", full)) + l.paint(faint, strings.Repeat("░", cells-full)) + " " + clock
}

const separator = " · "

// fit joins as many of the parts as the width holds, and at least the first.
func fit(width int, first string, rest ...string) string {
	for _, part := range rest {
		longer := join(separator, first, part)
		if ansi.StringWidth(longer) > width {
			break
		}
		first = longer
	}
	return first
}

// style is a terminal's code for a colour or weight.
type style string

const (
	bold   style = "1"
	faint  style = "2"
	red    style = "31"
	green  style = "32"
	yellow style = "33"
	cyan   style = "36"
)

func (l *live) paint(s style, text string) string {
	if !l.colour || text == "" {
		return text
	}
	return "\x1b[" + string(s) + "m" + text + "\x1b[0m"
}
