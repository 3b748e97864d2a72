// Package wire is all that a desktop and its user share: the keys that start applications, the marks in
// the documents, and what is typed.
package wire

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"image/color"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"tilemark/internal/node"
	"tilemark/internal/workload"
	"tilemark/internal/workload/kit/datagen"
)

// Display is RFB, within TLS that only the run's own certificates open.
const Display workload.Service = "vnc"

// The size of a screen.
const (
	Width  = 1280
	Height = 800
)

// Password returns a display's own password, of the eight characters that RFB allows.
func Password(secret string, desktop node.Name) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(desktop))
	return base64.StdEncoding.EncodeToString(mac.Sum(nil))[:8]
}

// Shortcut is the letter that does something on a desktop, with the Super key.
type Shortcut rune

// The shortcuts.
const (
	Writer   Shortcut = 'w'
	Calc     Shortcut = 'c'
	Impress  Shortcut = 'i'
	Reader   Shortcut = 'p'
	Browser  Shortcut = 'b'
	Player   Shortcut = 'v'
	Archiver Shortcut = 'z'
	// ForceQuit ends all of those, and closes any other window.
	ForceQuit Shortcut = 'k'
)

// Applications lists the shortcuts that start an application.
var Applications = []Shortcut{Writer, Calc, Impress, Reader, Browser, Player, Archiver}

// Mark is a patch of one colour in a document, at least 64 pixels each way on the screen.
// It shows whatever the fonts and the theme.
type Mark uint8

// Series is how many pages, slides or paragraphs of a document have marks of their own.
const Series = 3

// The marks.
const (
	// Home is in the window that is always open, below the others.
	Home Mark = iota
	Saved
	Sheet
	Recalculated
	Archived
	Playing
	Played
	Paragraph
	Slide   = Paragraph + Series
	PDFPage = Slide + Series
	WebPage = PDFPage + Series
	Marks   = WebPage + Series
)

// Colour is at least 60 from any other mark's in some channel, and is no grey.
func (m Mark) Colour() color.RGBA {
	levels := [...]uint8{37, 97, 157, 217}
	// These are the strong colours of that grid, less the blues that themes favour.
	code := [Marks]string{
		"031", "302", "130", "310", "203", "300", "030", "320", "303", "132",
		"230", "103", "032", "301", "330", "131", "313", "231", "202",
	}[m]
	return color.RGBA{R: levels[code[0]-'0'], G: levels[code[1]-'0'], B: levels[code[2]-'0'], A: 0xff}
}

// Hex reads like "#25d961".
func (m Mark) Hex() string {
	c := m.Colour()
	return fmt.Sprintf("#%02x%02x%02x", c.R, c.G, c.B)
}

// The video has Frames frames with the mark Playing, and then one with Played.
// Below the mark is a grey square of its size, which changes with every frame.
const (
	Frames    = 60
	FrameRate = 20
)

// The kinds of acknowledged write. Each has its desktop's number as its Owner.
// The Value is what was typed, if anything was.
const (
	SavedText   = "text"
	SavedNumber = "number"
	SavedSlides = "slides"
)

// Sentence returns the text that stands for a number: a word of small letters, and then the number, so that the
// application does not autocomplete the word.
func Sentence(n int64) string {
	name := strings.ToLower(datagen.New(uint64(n), "typed").Name())
	word := slices.DeleteFunc([]rune(name), func(r rune) bool { return r < 'a' || r > 'z' })
	return string(slices.Compact(word)) + " " + strconv.FormatInt(n, 10)
}

// Number draws a number of six different digits. Nothing that is typed has the same key twice running, since an
// application takes that, within a millisecond, for a held key.
func Number(random *rand.Rand) (n int64) {
	for _, digit := range random.Perm(9)[:6] {
		n = 10*n + int64(digit) + 1
	}
	return n
}
