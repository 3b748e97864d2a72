package users

import (
	"bytes"
	"math/rand/v2"
	"slices"
)

// uid names a message in the inbox.
type uid uint32

// summary is what a user knows of a message. It is zero for a message that has only been announced.
type summary struct {
	uid   uid
	bytes int32
	seen  bool
	// awaited is true while the server owes the message's summary.
	awaited bool
}

// inbox is the messages that the server has announced, in the order of their sequence numbers.
type inbox []summary

// listed returns how many messages, from the first, the user has a summary of.
func (in inbox) listed() int {
	if n := slices.IndexFunc(in, func(m summary) bool { return m.bytes == 0 }); n >= 0 {
		return n
	}
	return len(in)
}

func (in inbox) find(u uid) *summary {
	if i := slices.IndexFunc(in, func(m summary) bool { return m.uid == u }); i >= 0 {
		return &in[i]
	}
	return nil
}

// pick draws one of the listed messages that have, or have not, been seen.
func (in inbox) pick(r *rand.Rand, seen bool) (m summary, ok bool) {
	listed := in[:in.listed()]
	count := 0
	for _, m := range listed {
		if m.seen == seen {
			count++
		}
	}
	if count == 0 {
		return m, false
	}
	skip := r.IntN(count)
	for _, m = range listed {
		if m.seen == seen {
			skip--
			if skip < 0 {
				break
			}
		}
	}
	return m, true
}

// update reads the attributes in a line of a FETCH reply, and reports whether they agree with what was known.
// A plain search finds them, since users ask for no attribute that holds free text outside a literal.
func (m *summary) update(line []byte) (consistent bool) {
	if _, flags, there := bytes.Cut(line, []byte("FLAGS (")); there {
		flags, _, _ = bytes.Cut(flags, []byte(")"))
		m.seen = bytes.Contains(flags, []byte(`\Seen`))
	}
	before := *m
	if _, rest, there := bytes.Cut(line, []byte("UID ")); there {
		n, _ := number(rest)
		m.uid = uid(n)
	}
	if _, rest, there := bytes.Cut(line, []byte("RFC822.SIZE ")); there {
		n, _ := number(rest)
		m.bytes = int32(n)
		m.awaited = false
	}
	return (before.uid == 0 || before.uid == m.uid) && (before.bytes == 0 || before.bytes == m.bytes)
}

// number reads the digits at the start of a text, of which IMAP has at most ten.
func number(text []byte) (n int, rest []byte) {
	for digits := 0; digits < 10 && len(text) > 0 && '0' <= text[0] && text[0] <= '9'; digits++ {
		n = n*10 + int(text[0]-'0')
		text = text[1:]
	}
	return n, text
}
