// Package users is the people at the desktops. Each sees and drives one only through its display.
package users

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"tilemark/internal/driver"
	"tilemark/internal/record"
	"tilemark/internal/workload/desktop/users/rfb"
	"tilemark/internal/workload/desktop/wire"
)

// The operations, in the order of their rules.
const (
	typeText driver.Op = iota
	recalculate
	nextSlide
	scrollPDF
	followLink
	switchWindow

	openDocument
	saveDocument
	openSheet
	saveSheet
	openSlides
	saveSlides
	openPDF
	openBrowser

	compress
	playVideo
	closeApplication
	recoverDesktop
)

var names = []string{
	"Type", "Recalculate", "NextSlide", "ScrollPDF", "FollowLink", "SwitchWindow",
	"OpenDocument", "SaveDocument", "OpenSheet", "SaveSheet", "OpenSlides", "SaveSlides", "OpenPDF", "OpenBrowser",
	"Compress", "PlayVideo", "Close", "Recover",
}

// The groups that are judged.
const (
	Interactive = "GroupA"
	BoundByIO   = "GroupB"
)

// action is one operation: some input, and the mark that it is to bring to the screen.
type action struct {
	op    driver.Op
	input rfb.Input
	// link, if it is set, is a mark to click on in place of the input.
	link  *wire.Mark
	shows wire.Mark
	// saves is what the user then knows to be stored.
	saves []record.Write
	// immediate is true if the user does not think before it.
	immediate bool
}

func press(keys ...rfb.Key) rfb.Input { return rfb.Input{}.Press(keys...) }

func start(op driver.Op, key wire.Shortcut, shows wire.Mark) action {
	return action{op: op, input: press(rfb.Super, rfb.Key(key)), shows: shows}
}

func save(op driver.Op, writes ...record.Write) action {
	return action{op: op, input: press(rfb.Control, 's'), shows: wire.Saved, saves: writes}
}

func quit(keys ...rfb.Key) action {
	return action{op: closeApplication, input: press(keys...), shows: wire.Home, immediate: true}
}

// dismiss closes a window that has only just come to the front. On a busy desktop the window gets the keyboard a
// moment after it shows, so the user thinks first.
var dismiss = action{op: closeApplication, input: press('q'), shows: wire.Home}

// recovery leaves any menu first, since that would keep the shortcut from the window manager.
var recovery = action{
	op:        recoverDesktop,
	input:     press(rfb.Escape).Press(rfb.Super, rfb.Key(wire.ForceQuit)),
	shows:     wire.Home,
	immediate: true,
}

// pass returns what a user does in each application, in an order of its own.
func pass(random *rand.Rand) [][]action {
	first, second, amount := wire.Number(random), wire.Number(random), wire.Number(random)
	enter := func(op driver.Op, text string, shows wire.Mark) action {
		return action{op: op, input: rfb.Input{}.Type(text).Press(rfb.Return), shows: shows}
	}
	visits := [][]action{{
		start(openDocument, wire.Writer, wire.Paragraph),
		enter(typeText, wire.Sentence(first), wire.Paragraph+1),
		enter(typeText, wire.Sentence(second), wire.Paragraph+2),
		save(saveDocument,
			record.Write{Kind: wire.SavedText, Value: first},
			record.Write{Kind: wire.SavedText, Value: second}),
		quit(rfb.Control, 'q'),
	}, {
		start(openSheet, wire.Calc, wire.Sheet),
		enter(recalculate, strconv.FormatInt(amount, 10), wire.Recalculated),
		save(saveSheet, record.Write{Kind: wire.SavedNumber, Value: amount}),
		quit(rfb.Control, 'q'),
	}, {
		start(openSlides, wire.Impress, wire.Slide),
		{op: nextSlide, input: press(rfb.PageDown), shows: wire.Slide + 1},
		save(saveSlides, record.Write{Kind: wire.SavedSlides}),
		quit(rfb.Control, 'q'),
	}, {
		start(openPDF, wire.Reader, wire.PDFPage),
		{op: scrollPDF, input: press(rfb.PageDown), shows: wire.PDFPage + 1},
		{op: switchWindow, input: press(rfb.Alt, rfb.Tab), shows: wire.Home},
		{op: switchWindow, input: press(rfb.Alt, rfb.Tab), shows: wire.PDFPage + 1},
		dismiss,
	}, {
		start(openBrowser, wire.Browser, wire.WebPage),
		{op: followLink, link: new(wire.WebPage), shows: wire.WebPage + 1},
		quit(rfb.Control, 'w'),
	}, {
		start(compress, wire.Archiver, wire.Archived), dismiss,
	}, {
		start(playVideo, wire.Player, wire.Played), quit('q'),
	}}
	random.Shuffle(len(visits), func(i, j int) { visits[i], visits[j] = visits[j], visits[i] })
	return visits
}

func anyPass() []action { return slices.Concat(pass(rand.New(rand.NewPCG(0, 0)))...) }

// PassOf returns the length of a pass. It takes at least its think times, and at most those plus a timeout for each
// action and another for a recovery after it.
func PassOf(think, timeout time.Duration) (p record.PassLength) {
	for _, a := range anyPass() {
		p.Longest += think + 2*timeout
		if !a.immediate {
			p.Shortest += think
		}
	}
	p.Usual = p.Shortest + 25*time.Second
	return p
}

// Rules returns the rules for a number of users.
func Rules(users int, think, timeout time.Duration) record.Rules {
	rules := record.Rules{Timeout: timeout, Gauges: []record.GaugeRule{
		{Name: record.DisplayTraffic, Unit: record.BytesPerSecond, Better: record.Lower},
		{Name: record.VideoFrames, Unit: record.Ratio, Better: record.Higher},
	}}
	within := func(limit time.Duration) []record.Limit { return []record.Limit{{Percentile: 95, Within: limit}} }
	groups := []record.OperationRule{
		{Name: Interactive, Class: record.Group, Limits: within(time.Second), Required: true},
		{Name: BoundByIO, Class: record.Group, Limits: within(6 * time.Second), Required: true},
	}
	groupEnds := []driver.Op{openDocument, compress} // the first operation after each group
	actions := anyPass()
	for op, name := range names {
		rule := record.OperationRule{Name: name, Class: record.Foreground}
		for _, a := range actions {
			if a.op == driver.Op(op) {
				rule.Share += 1 / float64(len(actions))
				rule.Expected += float64(users) / PassOf(think, timeout).Shortest.Seconds()
			}
		}
		if group := slices.IndexFunc(groupEnds, func(end driver.Op) bool { return driver.Op(op) < end }); group >= 0 {
			rule.Group = groups[group].Name
			groups[group].Expected += rule.Expected
		}
		rules.Operations = append(rules.Operations, rule)
	}
	rules.Operations = append(rules.Operations, groups...)
	return rules
}
