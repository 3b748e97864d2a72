package users

import (
	"bytes"
	"io"
	"slices"
	"strconv"

	"tilemark/internal/driver"
	"tilemark/internal/record"
)

// No healthy server comes near these limits. They keep a broken one from using up the driver's memory.
const mostMessages, longestLiteral = 1 << 16, 16 << 20

// inspector checks a literal that came for a message. Its error continues the sentence "message 7 of ...".
type inspector func(m *summary, literal []byte) error

// run sends commands together, and keeps the inbox in step with the replies until all have succeeded.
func (r *reader) run(inspect inspector, commands ...string) error {
	first := r.tag + 1
	out := make([]byte, 0, 128)
	for _, command := range commands {
		r.tag++
		out = strconv.AppendInt(out, int64(r.tag), 10)
		out = append(append(append(out, ' '), command...), "\r\n"...)
	}
	if err := r.link.write(out); err != nil {
		return err
	}
	for pending := len(commands); pending > 0; {
		line, err := r.link.line()
		if err != nil {
			return err
		}
		if news, untagged := bytes.CutPrefix(line, []byte("* ")); untagged {
			if err := r.handleUntagged(news, inspect); err != nil {
				return err
			}
			continue
		}
		switch tag, status := number(line); {
		case tag < first || tag > r.tag:
			return malformed(line)
		case !bytes.HasPrefix(status, []byte(" OK")):
			return refused(verb(commands[tag-first]), bytes.TrimSpace(status))
		}
		pending--
	}
	return nil
}

// handleUntagged processes an untagged reply.
func (r *reader) handleUntagged(news []byte, inspect inspector) error {
	n, rest := number(news)
	expunge := string(rest) == " EXPUNGE"
	fetch := bytes.HasPrefix(rest, []byte(" FETCH "))
	switch {
	case string(rest) == " EXISTS":
		if n < len(r.inbox) || n > mostMessages {
			return driver.Wrong("the inbox of %s went from %d messages to %d unannounced", r.address, len(r.inbox), n)
		}
		r.inbox = append(r.inbox, make(inbox, n-len(r.inbox))...)
	case (expunge || fetch) && (n < 1 || n > len(r.inbox)):
		return driver.Wrong("the inbox of %s has %d messages, and got %q", r.address, len(r.inbox), news)
	case expunge:
		r.inbox = slices.Delete(r.inbox, n-1, n)
	case fetch:
		return r.handleFetch(&r.inbox[n-1], rest, inspect)
	case bytes.HasPrefix(news, []byte("BYE")):
		return driver.Failf(record.Reset, "the server said %s", news)
	}
	return nil
}

// handleFetch processes a FETCH reply, which continues after each literal.
func (r *reader) handleFetch(m *summary, line []byte, inspect inspector) error {
	for {
		if !m.update(line) {
			return driver.Wrong("a message of %s changed its UID or its size, in %q", r.address, line)
		}
		if !bytes.HasSuffix(line, []byte("}")) {
			return nil
		}
		size, rest := number(line[bytes.LastIndexByte(line, '{')+1:])
		if string(rest) != "}" || size > longestLiteral || inspect == nil {
			return malformed(line)
		}
		err := withBuffer(size, func(literal []byte) error {
			if _, err := io.ReadFull(r.link.in, literal); err != nil {
				return err
			}
			if err := inspect(m, literal); err != nil {
				return driver.Wrong("message %d of %s %w", m.uid, r.address, err)
			}
			return nil
		})
		if err == nil {
			line, err = r.link.line()
		}
		if err != nil {
			return err
		}
	}
}
