package users

import (
	"bytes"
	"errors"
	"slices"
	"sync/atomic"

	"tilemark/internal/driver"
	"tilemark/internal/driver/web"
	"tilemark/internal/record"
)

// bodyCheck looks at a body as it arrives, and keeps it only if it is compressed or is to be parsed.
type bodyCheck struct {
	exchange *web.Exchange
	op       *operation
	// sought holds the texts that have not been seen, and tail the end of the body so far, where one may have begun.
	sought            [][]byte
	tail              []byte
	size, largest     int64
	compressed, plain web.Buffer
	// codings and unknownCoding are set once the body has begun.
	codings              []coding
	begun, unknownCoding bool
	// held is this body's part of allHeld, the bytes that all of the driver's users are keeping.
	held    int64
	allHeld *atomic.Int64
}

// mostHeld bounds allHeld, however many users a slow server keeps waiting.
const mostHeld = 512 << 20

var errTooMuchHeld = driver.Failf(record.Shortage,
	"the replies being held to decode or capture from are over %d MiB in all", mostHeld>>20)

func (u *user) newBodyCheck(op *operation) *bodyCheck {
	kept := web.Buffer{Limit: int(u.script.LargestKept)}
	b := &bodyCheck{
		exchange: &u.exchange, op: op, largest: u.script.LargestReply,
		compressed: kept, plain: kept, allHeld: &u.held,
	}
	for _, text := range op.Contains {
		b.sought = append(b.sought, text.Text.Append(nil, u.value))
	}
	return b
}

func (b *bodyCheck) keep(in *web.Buffer, p []byte) (int, error) {
	b.held += int64(len(p))
	if b.allHeld.Add(int64(len(p))) > mostHeld {
		return 0, errTooMuchHeld
	}
	return in.Write(p)
}

// release takes this body's bytes off allHeld. It may be called on nil.
func (b *bodyCheck) release() {
	if b != nil {
		b.allHeld.Add(-b.held)
	}
}

// Write takes the body as it was sent.
func (b *bodyCheck) Write(p []byte) (int, error) {
	if !b.begun {
		b.begun = true
		b.codings, b.unknownCoding = codingsOf(b.exchange)
	}
	if len(b.codings) > 0 {
		return b.keep(&b.compressed, p)
	}
	return decoded{b}.Write(p)
}

// decoded is a bodyCheck as the receiver of the body's plain form.
type decoded struct{ *bodyCheck }

func (d decoded) Write(p []byte) (int, error) {
	d.size += int64(len(p))
	if d.size > d.largest {
		return 0, web.TooLarge(d.largest)
	}
	longest := 0
	for i, text := range d.sought {
		if bytes.Contains(p, text) || bytes.Contains(append(d.tail, p[:min(len(p), len(text))]...), text) {
			d.sought[i] = nil
		}
		longest = max(longest, len(d.sought[i]))
	}
	d.tail = append(d.tail, p[max(0, len(p)-longest):]...)
	d.tail = slices.Delete(d.tail, 0, max(0, len(d.tail)-longest))
	if d.op.parsesBody {
		return d.keep(&d.plain, p)
	}
	return len(p), nil
}

// layer is a bodyCheck as the receiver of a form of the body that is still compressed.
type layer struct {
	*bodyCheck
	content web.Buffer
}

func (l *layer) Write(p []byte) (int, error) { return l.keep(&l.content, p) }

// decode takes the codings off a compressed body, the last first. Every form of it is bounded.
func (b *bodyCheck) decode() error {
	if len(b.codings) > mostCodings {
		return driver.Failf(record.BadContent, "the reply has more than %d codings", mostCodings)
	}
	body := b.compressed.Bytes()
	for i, c := range slices.Backward(b.codings) {
		var err error
		if i == 0 {
			err = c.decodeTo(decoded{b}, body)
		} else {
			inner := &layer{b, web.Buffer{Limit: b.compressed.Limit}}
			err = c.decodeTo(inner, body)
			body = inner.content.Bytes()
		}
		if errors.Is(err, errTooMuchHeld) {
			return err
		}
		if err != nil {
			return driver.Failf(record.BadContent, "the reply cannot be decoded as %s: %w", c.name, err)
		}
	}
	return nil
}

// finish decodes a compressed body, and says whether it held all that was sought.
func (b *bodyCheck) finish() error {
	if err := b.decode(); err != nil {
		return err
	}
	for i, text := range b.sought {
		if len(text) > 0 {
			return b.lacking("does not contain " + b.op.Contains[i].Shown)
		}
	}
	return nil
}

// lacking returns the failure of a body that is not as expected, which an unknown coding may explain.
func (b *bodyCheck) lacking(what string) error {
	if b.unknownCoding {
		return driver.Failf(record.BadContent, "the reply has an unknown encoding, and %s", what)
	}
	return driver.Failf(record.BadContent, "the reply %s", what)
}
