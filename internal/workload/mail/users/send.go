package users

import (
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"time"

	"tilemark/internal/record"
	"tilemark/internal/workload/kit/datagen"
	"tilemark/internal/workload/mail/wire"
)

// audiences holds equally likely numbers of recipients. Their mean is 4.7.
var audiences = []int{1, 1, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 4, 5, 6, 8, 12, 16, 20}

// draft draws a letter, whose recipients are among the first everyone accounts.
func draft(s datagen.Stream, serial wire.Serial, from wire.Account, everyone int) wire.Letter {
	letter := wire.Letter{
		ID: serial.MessageID(), From: from, Date: time.Now(), Size: wire.DrawSize(s, s.IntN(wire.OneAttachmentIn) == 0),
	}
	for audience := min(datagen.Pick(s, audiences), everyone); len(letter.To) < audience; {
		if to := wire.Account(s.IntN(everyone)); !slices.Contains(letter.To, to) {
			letter.To = append(letter.To, to)
		}
	}
	return letter
}

// send submits a message as a mail program does: on a new connection, which it logs in to.
func (u *user) send(ctx context.Context, deadline time.Time) error {
	l, err := u.smtp.connect(ctx, deadline)
	if err != nil {
		return err
	}
	defer l.close()
	return l.within(ctx, deadline, func() error {
		s := datagen.New(u.plannedOp.seed, "letter")
		letter := draft(s, u.plannedOp.serial, u.reader.account, u.everyone)
		if err := u.smtpLogIn(l); err != nil {
			return err
		}
		fingerprint, err := submit(l, letter, s)
		if err != nil {
			return err
		}
		u.accepted = time.Now()
		key := int64(u.plannedOp.serial)
		u.userCtx.Acknowledged(record.Write{
			Kind:  wire.MessageWrite,
			Key:   key,
			Owner: int64(letter.From),
			Value: int64(fingerprint),
		})
		for _, to := range letter.To {
			u.userCtx.Acknowledged(record.Write{Kind: wire.DeliveryWrite, Key: key, Owner: int64(to)})
		}
		_ = expect(l, "QUIT", closing) // the message is sent, whatever comes of this
		return nil
	})
}

// code is the status code of an SMTP reply.
type code string

const (
	ready    code = "220"
	closing  code = "221"
	loggedIn code = "235"
	done     code = "250"
	goAhead  code = "354"
)

func (u *user) smtpLogIn(l *link) error {
	const hello = "EHLO driver." + wire.Domain
	if err := expect(l, "the greeting", ready); err != nil {
		return err
	}
	if err := ask(l, hello, done); err != nil {
		return err
	}
	if err := ask(l, "STARTTLS", ready); err != nil {
		return err
	}
	if err := l.secure(u.smtp.tls); err != nil {
		return err
	}
	if err := ask(l, hello, done); err != nil {
		return err
	}
	credentials := base64.StdEncoding.EncodeToString([]byte("\x00" + u.reader.address + "\x00" + u.reader.password))
	return ask(l, "AUTH PLAIN "+credentials, loggedIn)
}

// submit pipelines a message in two round trips, and returns once it is accepted.
func submit(l *link, letter wire.Letter, s datagen.Stream) (fingerprint wire.Fingerprint, err error) {
	envelope := fmt.Appendf(nil, "MAIL FROM:<%s>\r\n", letter.From.Address())
	for _, to := range letter.To {
		envelope = fmt.Appendf(envelope, "RCPT TO:<%s>\r\n", to.Address())
	}
	if err := l.write(append(envelope, "DATA\r\n"...)); err != nil {
		return 0, err
	}
	for range 1 + len(letter.To) {
		if err := expect(l, "the envelope", done); err != nil {
			return 0, err
		}
	}
	if err := expect(l, "DATA", goAhead); err != nil {
		return 0, err
	}
	err = withBuffer(letter.Size.Bytes(), func(message []byte) error {
		letter.Compose(message, s)
		fingerprint = wire.FingerprintOf(message)
		return l.write(message)
	})
	if err != nil {
		return 0, err
	}
	// These share a TLS record, so the server has all that was written before it answers.
	if err := l.write([]byte(".\r\nQUIT\r\n")); err != nil {
		return 0, err
	}
	return fingerprint, expect(l, "the message", done)
}

func ask(l *link, command string, want code) error {
	if err := l.write([]byte(command + "\r\n")); err != nil {
		return err
	}
	return expect(l, verb(command), want)
}

// expect reads a reply, of one line or more.
func expect(l *link, to string, want code) error {
	for {
		line, err := l.line()
		switch {
		case err != nil:
			return err
		case len(line) < len(want) || line[0] < '2' || line[0] > '5':
			return malformed(line)
		case len(line) > len(want) && line[len(want)] == '-':
		case code(line[:len(want)]) != want:
			return refused(to, line)
		default:
			return nil
		}
	}
}
