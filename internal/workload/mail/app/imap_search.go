package app

import (
	"bytes"
	"cmp"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/emersion/go-imap/v2"
	"github.com/emersion/go-imap/v2/imapserver"
	"github.com/emersion/go-message"
	"github.com/emersion/go-message/mail"
)

func (s *session) Search(
	kind imapserver.NumKind, criteria *imap.SearchCriteria, _ *imap.SearchOptions,
) (*imap.SearchData, error) {
	chosen, err := s.choose(everything)
	if err != nil {
		return nil, err
	}
	buffer := borrowBuffer()
	defer buffers.Put(buffer)
	var numbers imap.SeqSet
	var uids imap.UIDSet
	var result imap.SearchData
	for _, i := range chosen {
		it := &s.view.items[i]
		c := candidate{session: s, index: i, item: it, buffer: buffer}
		matches := c.meets(*criteria)
		if c.err != nil {
			return nil, c.err
		}
		if !matches || it.gone {
			continue
		}
		numbers.AddNum(sequence(i))
		uids.AddNum(it.uid)
		result.Max = sequence(i)
		if kind == imapserver.NumKindUID {
			result.Max = uint32(it.uid)
		}
		result.Min = cmp.Or(result.Min, result.Max)
		result.Count++
	}
	result.All = numbers
	if kind == imapserver.NumKindUID {
		result.All = uids
	}
	return &result, nil
}

// candidate is an item under search. Its message is read only if a criterion calls for it.
type candidate struct {
	*item
	session *session
	index   int
	buffer  *bytes.Buffer
	loaded  extent
	err     error
}

func (c *candidate) content(want extent) []byte {
	if c.loaded < want && c.err == nil {
		c.loaded = want
		c.err = c.session.load(c.item, want, c.buffer)
	}
	return c.buffer.Bytes()
}

func (c *candidate) header() *mail.Header {
	return &mail.Header{Header: message.Header{Header: headerOf(c.content(headerOnly))}}
}

func (c *candidate) meets(k imap.SearchCriteria) bool {
	view := c.session.view
	size := int64(c.bytes)
	flagged := func(name imap.Flag) bool { return c.flags.has(flagsOf(name)) }
	inHeader := func(f imap.SearchCriteriaHeaderField) bool { return inFields(c.header().FieldsByKey(f.Key), f.Value) }
	return all(k.SeqNum, func(set imap.SeqSet) bool { return view.inSet(c.index, set) }) &&
		all(k.UID, func(set imap.UIDSet) bool { return view.inSet(c.index, set) }) &&
		all(k.Flag, flagged) && !slices.ContainsFunc(k.NotFlag, flagged) &&
		(k.Larger == 0 || size > k.Larger) && (k.Smaller == 0 || size < k.Smaller) &&
		onDays(time.Unix(c.received, 0).UTC(), k.Since, k.Before) && c.sentOnDays(k.SentSince, k.SentBefore) &&
		all(k.Header, inHeader) &&
		all(k.Body, c.inBody) &&
		all(k.Text, func(text string) bool { return inFields(c.header().Fields(), text) || c.inBody(text) }) &&
		!slices.ContainsFunc(k.Not, c.meets) &&
		all(k.Or, func(either [2]imap.SearchCriteria) bool { return c.meets(either[0]) || c.meets(either[1]) })
}

func all[T any](criteria []T, met func(T) bool) bool {
	return !slices.ContainsFunc(criteria, func(criterion T) bool { return !met(criterion) })
}

// onDays compares a date in its own time zone, as IMAP does. Either bound can be zero.
func onDays(t, since, before time.Time) bool {
	day := time.Date(t.Year(), t.Month(), t.Day(), 0, 0, 0, 0, time.UTC)
	return !day.Before(since) && (before.IsZero() || day.Before(before))
}

func (c *candidate) sentOnDays(since, before time.Time) bool {
	if since.IsZero() && before.IsZero() {
		return true
	}
	sent, err := c.header().Date()
	return err == nil && !sent.IsZero() && onDays(sent, since, before)
}

func mentions(text, wanted string) bool {
	return strings.Contains(strings.ToLower(text), strings.ToLower(wanted))
}

func inFields(fields message.HeaderFields, wanted string) bool {
	for fields.Next() {
		if text, _ := fields.Text(); mentions(text, wanted) { // what cannot be decoded comes as it is
			return true
		}
	}
	return false
}

// inBody searches the decoded parts of text, as far as the message is well formed.
func (c *candidate) inBody(wanted string) (there bool) {
	entity, _ := message.Read(bytes.NewReader(c.content(whole)))
	if entity == nil {
		return false
	}
	_ = entity.Walk(func(_ []int, part *message.Entity, _ error) error {
		if kind, _, _ := part.Header.ContentType(); !there && strings.HasPrefix(kind, "text/") {
			text, _ := io.ReadAll(part.Body)
			there = mentions(string(text), wanted)
		}
		return nil
	})
	return there
}
