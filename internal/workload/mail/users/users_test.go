package users

import (
	"bufio"
	"context"
	"errors"
	"io"
	"math"
	"net"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"tilemark/internal/driver"
	"tilemark/internal/record"
	"tilemark/internal/workload/kit/datagen"
	"tilemark/internal/workload/mail/wire"
)

func TestLettersHaveThePublishedRecipientsAndAttachments(t *testing.T) {
	const letters = 40_000
	s := datagen.New(1, "test")
	var recipients, attachments float64
	for range letters {
		letter := draft(s, 1, 0, 50)
		if slices.Sort(letter.To); len(slices.Compact(letter.To)) != len(letter.To) {
			t.Fatalf("a recipient comes twice in %v", letter.To)
		}
		if recipients += float64(len(letter.To)); letter.Size.Bytes() > 200_000 {
			attachments++
		}
	}
	if math.Abs(recipients/letters-4.7) > 0.08 || math.Abs(attachments/letters-0.1) > 0.005 {
		t.Errorf("a letter has %v recipients and %v attachments", recipients/letters, attachments/letters)
	}
}

// scripted returns a user with one unread message, whose server gives its first command a reply, and then nothing.
func scripted(t *testing.T, reply string) *user {
	near, far := net.Pipe()
	t.Cleanup(func() { near.Close() })
	go func() {
		in := bufio.NewReader(far)
		_, _ = in.ReadString('\n')
		_, _ = io.WriteString(far, reply)
		_, _ = io.Copy(io.Discard, in)
	}()
	return &user{rng: datagen.New(1, "test").Rand, reader: &reader{
		login: login{address: wire.Account(0).Address()}, link: &link{socket: near, conn: near, in: bufio.NewReader(near)},
		selected: true, inbox: inbox{{uid: 5, bytes: 4}},
	}}
}

func TestBadRepliesFailWithTheirClass(t *testing.T) {
	for _, c := range []struct {
		op    driver.Op
		reply string
		want  record.FailureClass
	}{
		{read, "1 NO out of order\r\n", record.BadStatus},
		{read, "1 OK\r\n", record.BadContent},
		{read, "* 1 FETCH (UID 5 BODY[] {4}\r\nabcd)\r\n1 OK\r\n", record.BadContent},
		{read, "* 2 FETCH (UID 6)\r\n", record.BadContent},
		{read, "* 1 FETCH (UID 5 BODY[] {4}\r\nab", record.TimedOut},
		{read, "* 1 FETCH (UID 5 BODY[] {9999999999}\r\n", record.Reset},
		{read, "* BYE\r\n", record.Reset},
		{read, "HTTP/1.1 400\r\n", record.Reset},
		{move, "1 OK\r\n", record.BadContent},
		{remove, "1 OK\r\n2 OK\r\n", record.BadContent},
		{checkInbox, "1 OK\r\n2 OK\r\n", record.BadContent},
		{checkInbox, "* 0 EXISTS\r\n", record.BadContent},
	} {
		synctest.Test(t, func(t *testing.T) {
			u := scripted(t, c.reply)
			u.plannedOp.op = c.op
			err := u.Do(t.Context(), time.Now().Add(time.Second))
			if err == nil || driver.ClassOf(err) != c.want || u.reader.link != nil {
				t.Errorf("%s, answered %q: %v; want class %s and a closed connection", operations[c.op].name, c.reply, err, c.want)
			}
		})
	}
}

func TestAnInboxThatHasRunEmptyIsNoFailure(t *testing.T) {
	for _, op := range []driver.Op{checkInbox, read, move, remove} {
		synctest.Test(t, func(t *testing.T) {
			u := scripted(t, "1 OK\r\n2 OK\r\n")
			u.plannedOp.op, u.reader.inbox = op, nil
			if err := u.Do(t.Context(), time.Now().Add(time.Second)); err != nil {
				t.Errorf("%s: %v", operations[op].name, err)
			}
		})
	}
}

func TestAnOperationEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		u, began := scripted(t, "* OK thinking\r\n"), time.Now()
		u.plannedOp.op = read
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		if err := u.Do(ctx, began.Add(time.Hour)); !errors.Is(err, context.Canceled) || time.Since(began) != time.Second {
			t.Errorf("it ended after %v with %v", time.Since(began), err)
		}
	})
}
