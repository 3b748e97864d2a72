package wire

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"time"

	"tilemark/internal/workload"
	"tilemark/internal/workload/kit/datagen"
)

const (
	// OneAttachmentIn is the number of messages for each one that has an attachment.
	OneAttachmentIn = 10
	// MeanBytes is the mean length of a message, attachments included.
	MeanBytes = 36_700

	// The text is log-normal. The attachments lift the median of all messages to 8 KB.
	medianText, textSpread = 7_250, 0.7
	// The shortest text has room for a header with 40 recipients.
	shortestText, longestText = 2_048, 64_000
	attachmentBytes           = 200_000

	// A line of base64 carries 57 bytes in 76 characters.
	lineCarries, lineWidth = 57, 76
	lineBytes              = lineWidth + len(crlf)
	crlf                   = "\r\n"
)

// Size is how large a message is.
type Size struct {
	// text is the bytes of everything but the attachment's lines.
	text, attachmentLines int
}

// DrawSize draws the size of a message.
func DrawSize(s datagen.Stream, attached bool) Size {
	size := Size{text: min(max(int(medianText*math.Exp(textSpread*s.NormFloat64())), shortestText), longestText)}
	if attached {
		size.attachmentLines = s.Around(attachmentBytes) / lineCarries
	}
	return size
}

// Bytes returns the length of the whole message.
func (s Size) Bytes() int { return s.text + s.attachmentLines*lineBytes }

// Letter is a message that has yet to be written.
type Letter struct {
	ID   string
	From Account
	To   []Account
	Date time.Time
	Size Size
}

const (
	// sumField holds the checksum of the body. Servers may add to a header, so that is left out.
	sumField = "X-Body-Crc32c: "

	plainText      = "Content-Type: text/plain; charset=us-ascii\r\n\r\n"
	multipart      = "Content-Type: multipart/mixed; boundary=\"=_part\"\r\n\r\n"
	boundary       = "--=_part\r\n"
	lastBoundary   = "--=_part--\r\n"
	attachmentHead = boundary + "Content-Type: application/octet-stream\r\n" +
		"Content-Disposition: attachment; filename=\"figures.bin\"\r\nContent-Transfer-Encoding: base64\r\n\r\n"
)

// Compose fills a buffer of exactly the letter's size with a MIME message.
// No line starts with a dot, so SMTP can carry it as it is.
func (l Letter) Compose(message []byte, s datagen.Stream) {
	head := fmt.Appendf(message[:0], "%s00000000\r\nMessage-ID: %s\r\nDate: %s\r\nSubject: %s\r\nFrom: <%s>\r\nTo:",
		sumField, l.ID, l.Date.UTC().Format(time.RFC1123Z), s.Text(s.Between(15, 50)), l.From.Address())
	for i, to := range l.To {
		if i > 0 {
			head = append(head, ",\r\n"...)
		}
		head = fmt.Appendf(head, " <%s>", to.Address())
	}
	head = append(head, "\r\nMIME-Version: 1.0\r\n"...)

	textEnd := len(message)
	if l.Size.attachmentLines > 0 {
		head = append(head, multipart+boundary...)
		end := len(message) - len(lastBoundary)
		start := end - l.Size.attachmentLines*lineBytes
		textEnd = start - len(attachmentHead)
		copy(message[textEnd:], attachmentHead)
		fillBase64(message[start:end], s)
		copy(message[end:], lastBoundary)
	}
	head = append(head, plainText...)
	fillText(message[len(head):textEnd], s)

	_, body := split(message)
	copy(message[len(sumField):], sumOf(body))
}

// fillText writes lines of words. A line's end takes the place of a space and the letter before it.
func fillText(text []byte, s datagen.Stream) {
	copy(text, s.Text(len(text)))
	for len(text) > lineBytes {
		space := bytes.LastIndexByte(text[:lineWidth], ' ')
		copy(text[space-1:], crlf)
		text = text[space+1:]
	}
	copy(text[len(text)-len(crlf):], crlf)
}

// fillBase64 writes lines of encoded noise. Any full line of the alphabet is valid, so nothing needs encoding.
func fillBase64(lines []byte, s datagen.Stream) {
	const alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
	s.Noise(lines)
	for ; len(lines) > 0; lines = lines[lineBytes:] {
		line := lines[:lineWidth]
		for i, b := range line {
			line[i] = alphabet[b%64]
		}
		copy(lines[lineWidth:], crlf)
	}
}

func split(message []byte) (header, body []byte) {
	header, body, _ = bytes.Cut(message, []byte(crlf+crlf))
	return header, body
}

func sumOf(body []byte) string { return fmt.Sprintf("%08x", crc32.Checksum(body, workload.CRCTable)) }

// CheckHeader returns an error unless a header, or some of its fields, names an address among the recipients.
func CheckHeader(header []byte, address string) error {
	_, to, _ := bytes.Cut(header, []byte("To: "))
	if !bytes.Contains(to, []byte("<"+address+">")) {
		return fmt.Errorf("is not addressed to %s", address)
	}
	return nil
}

// Check returns an error unless a message is for an address, and has the body that its sender wrote.
func Check(message []byte, address string) error {
	header, body := split(message)
	if !bytes.Contains(header, []byte(sumField+sumOf(body))) {
		return errors.New("has the wrong checksum")
	}
	return CheckHeader(header, address)
}
