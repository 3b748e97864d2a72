package web

import (
	"bufio"
	"bytes"
	"errors"
	"math"
	"net/http"
	"slices"
	"strings"
)

// These errors do not quote the reply, which may hold a credential.
var (
	errNotHTTP   = errors.New("the reply does not start with a valid HTTP/1.1 header")
	errBadLength = errors.New("the reply's Content-Length is no number, or is given with two values")
)

// h1header is what a reply's header says of its body and its connection.
type h1header struct {
	// length is the Content-Length, or -1. badLength is set if that is unreadable or ambiguous.
	length    int64
	badLength bool
	// chunked and coded are set by the transfer codings: "chunked", and any other.
	chunked, coded bool
	// old is true for HTTP/1.0, which closes unless it says keep-alive.
	old, close, keepAlive bool
}

func (h *h1header) closes() bool { return h.close || h.old && !h.keepAlive }

// readHeader reads a reply's header as leniently as curl does: lines may end in a bare LF or be folded, and fields may
// be repeated or have any name. It passes over interim replies, which count towards the same bound.
func (r *h1reader) readHeader(e *Exchange) (h1header, error) {
	r.room = largestHeader
	for {
		h := h1header{length: -1}
		line, err := r.readLine()
		if err != nil {
			return h, err
		}
		if len(line) == 0 {
			continue // some servers end a body with a line that its length does not cover
		}
		status, ok := h.parseStatus(line)
		if !ok {
			return h, errNotHTTP
		}
		if err := r.readFields(e, &h); err != nil {
			return h, err
		}
		if status >= http.StatusOK || status == http.StatusSwitchingProtocols {
			e.Status = status
			return h, nil
		}
		e.Reply = e.Reply[:0]
	}
}

func (h *h1header) parseStatus(line []byte) (status int, ok bool) {
	const protocol = "http/"
	if len(line) < len(protocol) || !is(line[:len(protocol)], protocol) {
		return 0, false
	}
	version, rest, _ := bytes.Cut(line[len(protocol):], []byte(" "))
	h.old = string(version) == "1.0"
	code, digits := leadingNumber(bytes.TrimSpace(rest), 10)
	return int(code), digits == 3 && code >= http.StatusContinue
}

func (r *h1reader) readFields(e *Exchange, h *h1header) error {
	for {
		line, err := r.readField()
		if err != nil || len(line) == 0 {
			return err
		}
		name, value, found := bytes.Cut(line, []byte(":"))
		if !found {
			continue
		}
		name, value = trim(name), trim(value)
		switch {
		case is(name, "content-length"):
			h.parseLength(value)
		case is(name, "transfer-encoding"):
			h.parseCodings(value, e)
		case is(name, "connection"):
			h.parseConnection(value)
		}
		if e.KeepAll {
			e.Reply = append(e.Reply, Field{strings.ToLower(string(name)), string(value)})
			continue
		}
		for _, wanted := range e.Keep {
			if is(name, wanted) {
				e.Reply = append(e.Reply, Field{wanted, string(value)})
			}
		}
	}
}

// parseLength takes a length that is repeated, in one field or in several, as long as it is the same.
func (h *h1header) parseLength(list []byte) {
	for more := true; more; {
		var item []byte
		item, list, more = bytes.Cut(list, []byte(","))
		length, digits := leadingNumber(bytes.TrimPrefix(trim(item), []byte("+")), 10)
		h.badLength = h.badLength || digits == 0 || h.length >= 0 && length != h.length
		h.length = length
	}
}

func (h *h1header) parseCodings(list []byte, e *Exchange) {
	for len(list) > 0 {
		var item []byte
		item, list, _ = bytes.Cut(list, []byte(","))
		item = trim(item)
		switch {
		case is(item, "chunked"):
			h.chunked = true
		case len(item) > 0 && !is(item, "identity"):
			h.coded = true
			if slices.Contains(e.Keep, ContentEncoding) {
				e.Reply = append(e.Reply, Field{TransferCoding, string(item)})
			}
		}
	}
}

func (h *h1header) parseConnection(list []byte) {
	for len(list) > 0 {
		var item []byte
		item, list, _ = bytes.Cut(list, []byte(","))
		h.close = h.close || is(trim(item), "close")
		h.keepAlive = h.keepAlive || is(trim(item), "keep-alive")
	}
}

// readLine returns a line without its end. It is valid until the next read.
func (r *h1reader) readLine() ([]byte, error) {
	r.long = r.long[:0]
	return r.continueLine()
}

// continueLine returns r.long with the next line added. A line that is all in the read buffer is not copied.
func (r *h1reader) continueLine() ([]byte, error) {
	for {
		line, err := r.in.ReadSlice('\n')
		r.room -= len(line)
		switch {
		case r.room < 0:
			return nil, errHeaderTooLarge
		case err == nil:
			if len(r.long) > 0 {
				r.long = append(r.long, line...)
				line = r.long
			}
			return trimEnd(line[:len(line)-1]), nil
		case errors.Is(err, bufio.ErrBufferFull):
			r.long = append(r.long, line...)
		default:
			return nil, err
		}
	}
}

// readField returns a header's line with those that continue it, or nothing at the header's end.
func (r *h1reader) readField() ([]byte, error) {
	line, err := r.readLine()
	for err == nil && len(line) > 0 {
		if r.in.Buffered() == 0 { // looking ahead will overwrite the buffer
			r.long = append(r.long[:0], line...)
			line = r.long
		}
		var next []byte
		next, err = r.in.Peek(1)
		if err != nil || !isBlank(next[0]) {
			break
		}
		r.long = append(r.long[:0], line...)
		line, err = r.continueLine()
	}
	return line, err
}

func isBlank(c byte) bool { return c == ' ' || c == '\t' }

// trimEnd takes the carriage returns off a line.
func trimEnd(line []byte) []byte {
	for len(line) > 0 && line[len(line)-1] == '\r' {
		line = line[:len(line)-1]
	}
	return line
}

func trim(text []byte) []byte {
	for len(text) > 0 && isBlank(text[0]) {
		text = text[1:]
	}
	for len(text) > 0 && isBlank(text[len(text)-1]) {
		text = text[:len(text)-1]
	}
	return text
}

// is reports whether a text equals a word in lower case, whatever its own case.
func is(text []byte, word string) bool {
	if len(text) != len(word) {
		return false
	}
	for i, c := range text {
		if lower(c) != word[i] {
			return false
		}
	}
	return true
}

func lower(c byte) byte {
	if 'A' <= c && c <= 'Z' {
		return c + 'a' - 'A'
	}
	return c
}

// leadingNumber returns the number that a text starts with, in base 10 or 16. One that overflows has no digits.
func leadingNumber(text []byte, base int64) (n int64, digits int) {
	for _, c := range text {
		digit := base
		c = lower(c)
		switch {
		case '0' <= c && c <= '9':
			digit = int64(c - '0')
		case 'a' <= c && c <= 'f':
			digit = int64(c-'a') + 10
		}
		if digit >= base {
			break
		}
		if n >= math.MaxInt64/16 {
			return 0, 0
		}
		n = n*base + digit
		digits++
	}
	return n, digits
}
