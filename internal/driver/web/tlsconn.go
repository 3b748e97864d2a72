package web

import (
	"bytes"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"sync/atomic"

	"tilemark/internal/driver"
	"tilemark/internal/record"
)

// The numbers of RFC 8446.
const (
	alertRecord     = 21
	handshakeRecord = 22
	dataRecord      = 23

	closeNotify  = 0
	userCanceled = 90

	newSessionTicket = 4
	keyUpdate        = 24
	messageHeader    = 4

	largestPlaintext  = 16 << 10
	largestCiphertext = largestPlaintext + 256
)

// largestMessage bounds a handshake message, as crypto/tls does.
const largestMessage = 64 << 10

var (
	errBadRecord  = driver.Failf(record.BadTLS, "the server sent a TLS record that is not valid")
	errBadMessage = driver.Failf(record.BadTLS, "the server sent a TLS handshake message out of place")
)

// tlsConn carries a TLS 1.3 connection on, once crypto/tls has made the handshake and checked the server.
// A tls.Conn would keep a buffer for the largest records that it ever got, and all of the server's certificates.
// One goroutine may read while another writes. After an error, it must be closed.
type tlsConn struct {
	net.Conn
	in               *tlsInput
	reading, writing trafficKey
	// plain is decrypted, and still in the input's buffer.
	plain []byte
	// messages holds the start of a handshake message that goes on in the next record.
	messages []byte
	// owesUpdate is set when the server has asked for a new key, which must come before any more data.
	owesUpdate atomic.Bool
}

// takeOver returns the connection that follows a handshake. That is still crypto/tls's own,
// unless the server chose TLS 1.3 with AES-GCM.
func takeOver(secure *tls.Conn, in *tlsInput, secrets *trafficSecrets) (net.Conn, error) {
	suite, known := cipherSuites[secure.ConnectionState().CipherSuite]
	if !known {
		return secure, nil
	}
	c := &tlsConn{Conn: in.Conn, in: in, reading: trafficKey{suite: suite}, writing: trafficKey{suite: suite}}
	return c, errors.Join(c.reading.derive(secrets.server), c.writing.derive(secrets.client))
}

// NetConn returns the socket, as a tls.Conn does.
func (c *tlsConn) NetConn() net.Conn { return c.Conn }

func (c *tlsConn) Read(p []byte) (int, error) {
	for len(c.plain) == 0 {
		if err := c.readRecord(); err != nil {
			return 0, err
		}
	}
	n := copy(p, c.plain)
	c.plain = c.plain[n:]
	return n, nil
}

func (c *tlsConn) readRecord() error {
	c.plain = nil // even an empty slice would keep a borrowed buffer from being collected
	kind, content, err := c.open()
	switch {
	case err != nil:
		return err
	case kind == handshakeRecord:
		return c.readMessages(content)
	case len(c.messages) > 0:
		return errBadMessage
	case kind == dataRecord:
		c.plain = content
		return nil
	case kind != alertRecord || len(content) != 2:
		return errBadRecord
	case content[1] == closeNotify:
		return io.EOF
	case content[1] == userCanceled:
		return nil
	default:
		return &net.OpError{Op: "remote error", Err: tls.AlertError(content[1])}
	}
}

// open decrypts the next record where it lies.
func (c *tlsConn) open() (kind byte, content []byte, err error) {
	if err := c.in.fill(recordHeader); err != nil {
		return 0, nil, err
	}
	length := recordLength(c.in.unread)
	if c.in.unread[0] != dataRecord || length > recordHeader+largestCiphertext {
		return 0, nil, errBadRecord
	}
	if err := c.in.fill(length); err != nil {
		return 0, nil, err
	}
	header, sealed := c.in.unread[:recordHeader], c.in.unread[recordHeader:length]
	c.in.unread = c.in.unread[length:]
	content, err = c.reading.aead.Open(sealed[:0], c.reading.nextNonce(), sealed, header)
	content = bytes.TrimRight(content, "\x00") // padding follows the true type
	if err != nil || len(content) == 0 {
		return 0, nil, errBadRecord
	}
	return content[len(content)-1], content[:len(content)-1], nil
}

// readMessages follows the server's changes of key, and drops its tickets, since users do not resume sessions.
func (c *tlsConn) readMessages(content []byte) error {
	rest := append(c.messages, content...) //nolint:gocritic // what is left of it is kept below
	for len(rest) >= messageHeader {
		kind, length := rest[0], messageHeader+int(binary.BigEndian.Uint32(rest)&0xffffff)
		if length > messageHeader+largestMessage {
			return errBadMessage
		}
		if len(rest) < length {
			break
		}
		body := rest[messageHeader:length]
		rest = rest[length:]
		if kind == newSessionTicket {
			continue
		}
		if kind != keyUpdate || len(body) != 1 || body[0] > 1 || len(rest) > 0 {
			return errBadMessage
		}
		if body[0] == 1 {
			c.owesUpdate.Store(true)
		}
		if err := c.reading.update(); err != nil {
			return err
		}
	}
	c.messages = append([]byte(nil), rest...)
	return nil
}

func (c *tlsConn) Write(p []byte) (written int, err error) {
	buffer := chunks.Get().(*chunk)
	defer chunks.Put(buffer)
	for written < len(p) {
		out := buffer[:0]
		if c.owesUpdate.Swap(false) {
			out = c.seal(out, handshakeRecord, []byte{keyUpdate, 0, 0, 1, 0})
			if err := c.writing.update(); err != nil {
				return written, err
			}
		}
		part := p[written:min(len(p), written+largestPlaintext)]
		if _, err := c.Conn.Write(c.seal(out, dataRecord, part)); err != nil {
			return written, err
		}
		written += len(part)
	}
	return written, nil
}

// seal appends a record to a buffer that has room for it.
func (c *tlsConn) seal(out []byte, kind byte, content []byte) []byte {
	out = append(out, dataRecord, 3, 3) // every record poses as data of TLS 1.2
	out = binary.BigEndian.AppendUint16(out, uint16(len(content)+1+c.writing.aead.Overhead()))
	inner := append(append(out[len(out):], content...), kind)
	sealed := c.writing.aead.Seal(inner[:0], c.writing.nextNonce(), inner, out[len(out)-recordHeader:])
	return out[:len(out)+len(sealed)]
}
