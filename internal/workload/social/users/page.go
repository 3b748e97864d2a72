package users

import (
	"bytes"
	"errors"
	"iter"
	"strconv"

	"tilemark/internal/workload"
	"tilemark/internal/workload/social/wire"
)

// page is what a user takes from a page, by the marks that package wire lists. Texts stay escaped.
type page struct {
	html                  markup
	path, viewer, heading string
	events, people        []link
	cloud                 []tag
	images                []workload.Image
}

type link struct{ path, text string }

// tag is a link of the cloud, and the number of events behind it.
type tag struct {
	link
	uses int64
}

// scan finds the marks without parsing the HTML, which would cost as much as making it.
func scan(html markup) (page, error) {
	p := page{
		html:    html,
		path:    html.value(`<link rel="canonical" href="`),
		viewer:  html.value(`<body data-viewer="`),
		heading: string(html.after(`<h1>`).before('<')),
	}
	if p.path == "" || p.heading == "" || !bytes.HasSuffix(bytes.TrimSpace(html), []byte("</html>")) {
		return p, errors.New("the reply is not a whole page")
	}
	for rest := range html.each(`<a href="`) {
		switch {
		case bytes.HasPrefix(rest, []byte(wire.EventPrefix)):
			p.events = append(p.events, rest.link())
		case bytes.HasPrefix(rest, []byte(wire.PersonPrefix)):
			p.people = append(p.people, rest.link())
		}
	}
	for rest := range html.each(`data-uses="`) {
		p.cloud = append(p.cloud, tag{rest.after(`href="`).link(), rest.number()})
	}
	for rest := range html.each(`<img src="`) {
		p.images = append(p.images, workload.Image{
			URL:   string(rest.before('"')),
			Bytes: rest.after(`data-bytes="`).number(),
			CRC:   uint32(rest.after(`data-crc="`).number()),
		})
	}
	return p, nil
}

// markup is HTML from some point on.
type markup []byte

// after returns what follows the first mark, or nil.
func (m markup) after(mark string) markup {
	_, rest, _ := bytes.Cut(m, []byte(mark))
	return rest
}

func (m markup) before(end byte) []byte { return m[:max(0, bytes.IndexByte(m, end))] }

// each yields what follows every mark.
func (m markup) each(mark string) iter.Seq[markup] {
	return func(yield func(markup) bool) {
		for rest := m.after(mark); len(rest) > 0; rest = rest.after(mark) {
			if !yield(rest) {
				return
			}
		}
	}
}

// value returns the attribute that a mark opens.
func (m markup) value(mark string) string { return string(m.after(mark).before('"')) }

// number reads a numeric attribute, from its start. It returns -1, which no check accepts, if that is not a number.
func (m markup) number() int64 {
	n, err := strconv.ParseInt(string(m.before('"')), 10, 64)
	if err != nil {
		return -1
	}
	return n
}

// link reads a link, from the start of its address.
func (m markup) link() link { return link{string(m.before('"')), string(m.after(">").before('<'))} }
