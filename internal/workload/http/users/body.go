package users

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/valyala/fasthttp"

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
	// held is this body's part of allHeld, the bytes that all of the driver's users are keeping.
	held    int64
	allHeld *atomic.Int64
}

// mostHeld bounds allHeld, however many users a slow server keeps waiting.
const mostHeld = 512 << 20

var errTooMuchHeld = driver.Failf(record.Shortage, "the replies being held to decode or capture from are over %d MiB in all", mostHeld>>20)

func (u *user) newBodyCheck(op *operation) *bodyCheck {
	kept := web.Buffer{Limit: int(u.script.LargestKept)}
	b := &bodyCheck{exchange: &u.exchange, op: op, largest: u.script.LargestReply, compressed: kept, plain: kept, allHeld: &u.held}
	for _, text := range op.Contains {
		b.sought = append(b.sought, text.Text.Append(nil, u.value))
	}
	return b
}

func (b *bodyCheck) keep(in *web.Buffer, p []byte) (int, error) {
	if b.held += int64(len(p)); b.allHeld.Add(int64(len(p))) > mostHeld {
		return 0, errTooMuchHeld
	}
	return in.Write(p)
}

// release may be called on nil.
func (b *bodyCheck) release() {
	if b != nil {
		b.allHeld.Add(-b.held)
	}
}

func (b *bodyCheck) encoding() string {
	encoding, _ := b.exchange.Field("content-encoding")
	if encoding = strings.ToLower(strings.TrimSpace(encoding)); encoding == "identity" {
		return ""
	}
	return encoding
}

// Write takes the body as it was sent.
func (b *bodyCheck) Write(p []byte) (int, error) {
	if b.encoding() != "" {
		return b.keep(&b.compressed, p)
	}
	return decoded{b}.Write(p)
}

// decoded is a bodyCheck as the receiver of the body's plain form.
type decoded struct{ *bodyCheck }

func (d decoded) Write(p []byte) (int, error) {
	if d.size += int64(len(p)); d.size > d.largest {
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

var decoders = map[string]func(io.Writer, []byte) (int, error){
	"gzip": fasthttp.WriteGunzip, "x-gzip": fasthttp.WriteGunzip, "deflate": fasthttp.WriteInflate,
	"br": fasthttp.WriteUnbrotli, "zstd": fasthttp.WriteUnzstd,
}

// finish decodes a compressed body, and says whether it held all that was sought.
func (b *bodyCheck) finish() error {
	if encoding := b.encoding(); encoding != "" {
		decode, known := decoders[encoding]
		if !known {
			return driver.Failf(record.BadContent, "the reply has the unknown encoding %.40q", encoding)
		}
		if _, err := decode(decoded{b}, b.compressed.Bytes()); errors.Is(err, errTooMuchHeld) {
			return err
		} else if err != nil {
			return driver.Failf(record.BadContent, "the reply cannot be decoded as %s: %w", encoding, err)
		}
	}
	for i, text := range b.sought {
		if len(text) > 0 {
			return driver.Failf(record.BadContent, "the reply does not contain %q", b.op.Contains[i].Written)
		}
	}
	return nil
}
