package mail_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/smtp"
	"net/textproto"
	"strings"
	"testing"
	"testing/synctest"

	"tilemark/internal/workload"
	"tilemark/internal/workload/mail/app"
	"tilemark/internal/workload/mail/wire"
)

func (r *rig) dial(service workload.Service) net.Conn {
	r.t.Helper()
	endpoint, _, _ := r.Target.Find(service)
	conn, err := r.Target.Dial(r.t.Context(), endpoint.Address)
	if err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(func() { conn.Close() })
	return conn
}

// terminal is IMAP as a person would type it.
type terminal struct {
	t    *testing.T
	conn net.Conn
	in   *bufio.Reader
}

func (r *rig) terminal() terminal {
	conn := r.dial(wire.IMAP)
	c := terminal{r.t, conn, bufio.NewReader(conn)}
	c.hear("* OK")
	return c
}

func (r *rig) logIn(n int) terminal {
	c, account := r.terminal(), wire.Account(n)
	c.want(fmt.Sprintf("LOGIN %s %s", account.Address(), account.Password(1)), "a OK")
	return c
}

// hear returns the replies up to a line with a prefix, or up to the end of the connection.
func (c terminal) hear(prefix string) string {
	var replies strings.Builder
	for {
		line, err := c.in.ReadString('\n')
		if replies.WriteString(line); err != nil || strings.HasPrefix(line, prefix) {
			return replies.String()
		}
	}
}

// want sends a command, and returns its replies, in which there must be some text.
func (c terminal) want(command, text string) string {
	c.t.Helper()
	fmt.Fprintf(c.conn, "a %s\r\n", command)
	replies := c.hear("a ")
	if !strings.Contains(replies, text) {
		c.t.Errorf("%s gave %q; want %q", command, replies, text)
	}
	return replies
}

func (r *rig) smtp() *smtp.Client {
	r.t.Helper()
	c, err := smtp.NewClient(r.dial(wire.SMTP), "localhost")
	if err != nil {
		r.t.Fatal(err)
	}
	return c
}

func submit(c *smtp.Client, to, message string) error {
	if err := errors.Join(c.Mail("someone@example.com"), c.Rcpt(to)); err != nil {
		return err
	}
	data, err := c.Data()
	if err != nil {
		return err
	}
	_, err = io.WriteString(data, message)
	return errors.Join(err, data.Close())
}

const note = "Subject: A note\r\n\r\nText.\r\n"

func TestBadInputGetsCleanErrors(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, me := newRig(t), wire.Account(0).Address()
		refused := func(what string, err error, code int) {
			if reply, ok := errors.AsType[*textproto.Error](err); !ok || reply.Code != code {
				t.Errorf("%s gave %v; want %d", what, err, code)
			}
		}
		s, c := r.smtp(), r.terminal()
		refused("mail before Prepare", submit(s, me, note), 451)
		c.want("LOGIN "+me+" secret", "a NO [UNAVAILABLE]")

		r.prepare(1)
		refused("an unknown recipient", submit(s, "user47@"+wire.Domain, note), 550)
		refused("another domain", submit(s, "user0@example.com", note), 550)
		line := strings.Repeat("x", 998) + "\r\n"
		refused("an oversize message", submit(s, me, strings.Repeat(line, app.LargestMessage/len(line)+1)), 552)
		if err := submit(s, strings.ToUpper(me), note); err != nil {
			t.Errorf("after its errors, the session could not send: %v", err)
		}
		refused("a wrong password", r.smtp().Auth(smtp.PlainAuth("", me, "wrong", "localhost")), 535)

		c.want("LOGIN "+me+" wrong", "a NO [AUTHENTICATIONFAILED]")
		c.want("LOGIN nobody wrong", "a NO [AUTHENTICATIONFAILED]")
		c.want("SELECT INBOX", "a BAD")
		c = r.logIn(0)
		c.want("SELECT Nowhere", "a NO [NONEXISTENT]")
		c.want(fmt.Sprintf("APPEND INBOX {%d}", app.LargestMessage+1), "a NO [TOOBIG]")
		c.want("EXAMINE INBOX", "* 11 EXISTS")
		c.want(`STORE 1 +FLAGS (\Deleted)`, "a NO")
		c.want("COPY 1 Nowhere", "a NO [NONEXISTENT]")
		c.want("UID COPY 999 Trash", "a OK")
		c.want("FETCH 11 BODY[]<9000.5>", "BODY[]<9000> {0}")
		c.want("SEARCH UNSEEN", "* SEARCH 8 9 10 11\r\n")
	})
}

func TestAnIdleSessionHearsOfNewMail(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.prepare(1)
		c := r.logIn(0)
		c.want("SELECT INBOX", "* 10 EXISTS")
		fmt.Fprint(c.conn, "a IDLE\r\n")
		c.hear("+")
		if err := submit(r.smtp(), wire.Account(0).Address(), note); err != nil {
			t.Fatal(err)
		}
		if news := c.hear("*"); news != "* 11 EXISTS\r\n" {
			t.Errorf("the news is %q", news)
		}
	})
}
