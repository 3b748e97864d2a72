package wire_test

import (
	"bytes"
	"compress/flate"
	"encoding/base64"
	"io"
	"math"
	"mime"
	"mime/multipart"
	"net/mail"
	"slices"
	"testing"

	"tilemark/internal/workload/kit/datagen"
	"tilemark/internal/workload/mail/wire"
)

func TestSizesHaveThePublishedMedianAndOurMean(t *testing.T) {
	s := datagen.New(1, "test")
	sizes, sum := make([]int, 50_000), 0
	for i := range sizes {
		sizes[i] = wire.DrawSize(s, i%wire.OneAttachmentIn == 0).Bytes()
		sum += sizes[i]
	}
	slices.Sort(sizes)
	median, mean := float64(sizes[len(sizes)/2]), float64(sum/len(sizes))
	if math.Abs(median/8000-1) > 0.02 || math.Abs(mean/wire.MeanBytes-1) > 0.01 {
		t.Errorf("the median is %v and the mean %v; want 8000 and %v", median, mean, wire.MeanBytes)
	}
}

func compose(s datagen.Stream, recipients int, attached bool) []byte {
	letter := wire.Letter{ID: wire.Serial(7).MessageID(), From: 3, Size: wire.DrawSize(s, attached)}
	for n := range recipients {
		letter.To = append(letter.To, wire.Account(10_000_000+n))
	}
	message := make([]byte, letter.Size.Bytes())
	letter.Compose(message, s)
	return message
}

const recipient = "user10000000@tilemark.test"

func TestMessagesAreValidMIME(t *testing.T) {
	s := datagen.New(1, "test")
	for i := range 200 {
		recipients, attached := 1+i%40, i%20 == 0
		message := compose(s, recipients, attached)
		for line := range bytes.Lines(message) {
			text, ended := bytes.CutSuffix(line, []byte("\r\n"))
			if !ended || len(text) > 78 || line[0] == '.' || bytes.ContainsAny(text, "\r\x00") {
				t.Fatalf("SMTP cannot carry the line %q as it is", line)
			}
		}
		parsed, err := mail.ReadMessage(bytes.NewReader(message))
		if err != nil {
			t.Fatal(err)
		}
		if to, err := parsed.Header.AddressList("To"); len(to) != recipients {
			t.Fatalf("%d recipients for %d: %v", len(to), recipients, err)
		}
		if err := wire.Check(message, recipient); err != nil {
			t.Fatal(err)
		}
		if size := attachmentSize(t, parsed); attached != (size > 0) || attached && math.Abs(float64(size)-200_000) > 20_100 {
			t.Errorf("message %d has an attachment of %d bytes", i, size)
		}
	}
}

func attachmentSize(t *testing.T, message *mail.Message) int64 {
	t.Helper()
	kind, parameters, err := mime.ParseMediaType(message.Header.Get("Content-Type"))
	if kind == "text/plain" {
		return 0
	}
	parts := multipart.NewReader(message.Body, parameters["boundary"])
	var part *multipart.Part
	for i := 0; i < 2 && err == nil; i++ {
		part, err = parts.NextPart()
	}
	if err != nil {
		t.Fatal(err)
	}
	size, err := io.Copy(io.Discard, base64.NewDecoder(base64.StdEncoding, part))
	if _, end := parts.NextPart(); err != nil || end != io.EOF {
		t.Fatal(err, end)
	}
	return size
}

func TestMessagesCompressNoMoreThanTextAndBase64Must(t *testing.T) {
	s := datagen.New(1, "test")
	for attached, least := range map[bool]float64{false: 0.5, true: 0.7} {
		var packed bytes.Buffer
		packer, _ := flate.NewWriter(&packed, flate.DefaultCompression)
		plain := 0
		for range 5 {
			n, _ := packer.Write(compose(s, 1, attached))
			plain += n
		}
		packer.Close()
		if ratio := float64(packed.Len()) / float64(plain); ratio < least {
			t.Errorf("messages (attachment: %v) compress to %.2f", attached, ratio)
		}
	}
}

func TestCheckFindsDamageButAllowsAddedFields(t *testing.T) {
	message := compose(datagen.New(1, "test"), 2, false)
	if err := wire.Check(append([]byte("Received: from afar\r\n"), message...), recipient); err != nil {
		t.Errorf("a relayed message %v", err)
	}
	if wire.Check(message, "user3@tilemark.test") == nil {
		t.Error("the sender passed for a recipient")
	}
	if wire.Check(message[:len(message)-1], recipient) == nil {
		t.Error("a truncated message passed")
	}
}
