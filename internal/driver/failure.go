package driver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"syscall"

	"tilemark/internal/record"
)

// failure is an error whose class is known.
type failure struct {
	class record.FailureClass
	error
}

func (f *failure) Unwrap() error { return f.error }

// Failf returns an error of the given class.
func Failf(class record.FailureClass, format string, args ...any) error {
	return &failure{class, fmt.Errorf(format, args...)}
}

// Wrong returns the failure of an operation whose reply was not what it should be.
func Wrong(format string, args ...any) error { return Failf(record.BadContent, format, args...) }

// HandshakeFailure returns the error of a TLS handshake, with the class of TLS unless it was the network that failed.
func HandshakeFailure(err error) error {
	op, ok := errors.AsType[*net.OpError](err)
	if ok && (op.Op == "read" || op.Op == "write") || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return err
	}
	return Failf(record.BadTLS, "%w", err)
}

// ErrTimeout is the outcome of an operation that its deadline ended.
var ErrTimeout = Failf(record.TimedOut, "no complete reply within the timeout")

// ClassOf returns the class of a failed operation's error.
func ClassOf(err error) record.FailureClass {
	if IsShortage(err) {
		return record.Shortage
	}
	if f, ok := errors.AsType[*failure](err); ok {
		return f.class
	}
	if errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, context.DeadlineExceeded) {
		return record.TimedOut
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		switch {
		case op.Op == "remote error": // a TLS alert, which can come after the handshake seemed done
			return record.BadTLS
		case op.Op == "dial" && !errors.Is(err, syscall.ECONNRESET):
			return record.Refused
		}
	}
	return record.Reset
}

// IsShortage reports whether this machine ran out of descriptors, ports or memory.
func IsShortage(err error) bool {
	if lookup, ok := errors.AsType[*net.DNSError](err); ok { // which keeps only the text of its cause
		return strings.Contains(lookup.Err, syscall.EMFILE.Error())
	}
	errno, ok := errors.AsType[syscall.Errno](err)
	if !ok {
		return false
	}
	switch errno {
	case syscall.EMFILE, syscall.ENFILE, syscall.EADDRNOTAVAIL, syscall.EADDRINUSE, syscall.ENOBUFS, syscall.ENOMEM:
		return true
	default:
		return false
	}
}

// Unreachable reports whether an error means that no connection could be set up.
func Unreachable(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	class := ClassOf(err)
	return class == record.Refused || class == record.BadTLS || class == record.TimedOut && ok && op.Op == "dial"
}

// example returns an error's text, on one line and cut to a length that a report can show.
func example(err error) string {
	const longest = 240
	text := err.Error()
	if len(text) > longest {
		text = text[:longest] + "…"
	}
	return strings.Join(strings.Fields(strings.ToValidUTF8(text, "")), " ")
}
