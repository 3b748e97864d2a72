package users

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/valyala/fasthttp"

	"tilemark/internal/driver"
	"tilemark/internal/driver/web"
	"tilemark/internal/record"
	"tilemark/internal/workload/http/script"
)

// Examples of failures quote neither requests nor replies, which can hold credentials.

// check holds a complete reply to what the operation expects, and takes its captures.
func (u *user) check(op *operation, body *bodyCheck) error {
	status := u.exchange.Status
	if len(op.Statuses) == 0 && status/100 != 2 || len(op.Statuses) > 0 && !slices.Contains(op.Statuses, status) {
		hint := ""
		if isRedirect(status) {
			hint = `; to follow it, set "redirects: true"`
		}
		return driver.Failf(record.BadStatus, "status %s%s", strings.TrimSpace(fmt.Sprint(status, " ", http.StatusText(status))), hint)
	}
	if body != nil {
		if err := body.finish(); err != nil {
			return err
		}
	}
	for _, c := range op.Captures {
		value, err := u.capture(c, body)
		if err != nil {
			return err
		}
		u.captured[c.Variable] = capturedValue{text: value, set: true}
	}
	return nil
}

func (u *user) capture(c script.Capture, body *bodyCheck) (string, error) {
	name := u.script.Captured[c.Variable]
	if c.Header != "" {
		if value, ok := u.exchange.Field(c.Header); ok {
			return value, nil
		}
		return "", driver.Failf(record.BadContent, "the reply has no header %s, to capture as %s", c.Header, name)
	}
	document := bytes.TrimPrefix(body.plain.Bytes(), []byte("\ufeff"))
	if !gjson.ValidBytes(document) {
		return "", driver.Failf(record.BadContent, "the reply is not JSON, so %s cannot be captured", name)
	}
	found := gjson.ParseBytes(document)
	for _, step := range c.JSON {
		found = found.Get(gjson.Escape(step))
	}
	switch found.Type {
	case gjson.Null:
		return "", driver.Failf(record.BadContent, "the reply's JSON has nothing at %q, to capture as %s", strings.Join(c.JSON, "."), name)
	case gjson.String:
		return strings.Clone(found.Str), nil // a clone, or it would keep the whole reply alive
	default:
		return strings.Clone(found.Raw), nil
	}
}

// bodyCheck looks at a body as it arrives, and keeps it only if it is compressed or is to be parsed.
type bodyCheck struct {
	exchange *web.Exchange
	op       *operation
	// sought holds the texts that have not been seen, and tail the end of the body so far, where one may have begun.
	sought            [][]byte
	tail              []byte
	size, largest     int64
	compressed, plain web.Buffer
}

func (u *user) newBodyCheck(op *operation) *bodyCheck {
	kept := web.Buffer{Limit: int(u.script.LargestKept)}
	b := &bodyCheck{exchange: &u.exchange, op: op, largest: u.script.LargestReply, compressed: kept, plain: kept}
	for _, text := range op.Contains {
		b.sought = append(b.sought, text.Append(nil, u.value))
	}
	return b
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
		return b.compressed.Write(p)
	}
	return (*decoded)(b).Write(p)
}

// decoded is a bodyCheck as the receiver of the body's plain form.
type decoded bodyCheck

func (d *decoded) Write(p []byte) (int, error) {
	if d.size += int64(len(p)); d.size > d.largest {
		return 0, web.TooLarge(d.largest)
	}
	longest := 0
	for i, text := range d.sought {
		seam := append(d.tail, p[:min(len(p), len(text))]...) //nolint:gocritic // the tail's spare room is scratch
		if bytes.Contains(p, text) || bytes.Contains(seam, text) {
			d.sought[i] = nil
		}
		longest = max(longest, len(d.sought[i]))
	}
	d.tail = append(d.tail, p[max(0, len(p)-longest):]...)
	d.tail = slices.Delete(d.tail, 0, max(0, len(d.tail)-longest))
	if d.op.parsesBody {
		return d.plain.Write(p)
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
			return driver.Failf(record.BadContent, "the reply has the unknown encoding %q", encoding)
		}
		if _, err := decode((*decoded)(b), b.compressed.Bytes()); err != nil {
			return driver.Failf(record.BadContent, "the reply cannot be decoded as %s: %v", encoding, err)
		}
	}
	for i, text := range b.sought {
		if len(text) > 0 {
			return driver.Failf(record.BadContent, "the reply does not contain %q", b.op.Contains[i].Written())
		}
	}
	return nil
}
