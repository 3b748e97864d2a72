package app

import (
	"crypto/tls"
	"io"
	"slices"
	"time"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"

	"tilemark/internal/workload/kit/serve"
	"tilemark/internal/workload/mail/wire"
)

func (a *App) smtpServer(secure *tls.Config) server {
	s := smtp.NewServer(smtp.BackendFunc(func(*smtp.Conn) (smtp.Session, error) { return &submission{app: a}, nil }))
	s.Domain = wire.Domain
	s.TLSConfig = secure
	s.AllowInsecureAuth = true
	s.ErrorLog = panicLogger{a.faults}
	// The recipients and the timeouts are the least that RFC 5321 allows.
	s.MaxMessageBytes = LargestMessage
	s.MaxRecipients = 100
	s.ReadTimeout, s.WriteTimeout = 5*time.Minute, 5*time.Minute
	return s
}

// submission is an SMTP session. It relays nowhere, so anyone may send without logging in.
type submission struct {
	app *App
	// epoch is the one in which the message under way was begun.
	epoch      *epoch
	recipients []wire.Account
}

var _ smtp.AuthSession = (*submission)(nil)

func (s *submission) AuthMechanisms() []string { return []string{sasl.Plain} }

func (s *submission) Auth(mechanism string) (sasl.Server, error) {
	if mechanism != sasl.Plain {
		return nil, smtp.ErrAuthUnknownMechanism
	}
	return sasl.NewPlainServer(func(identity, address, password string) error {
		if identity != "" && identity != address {
			return smtp.ErrAuthFailed
		}
		_, err := s.app.logIn(address, password)
		return s.clientError("AUTH", err)
	}), nil
}

func (s *submission) Mail(string, *smtp.MailOptions) error {
	s.epoch = s.app.epoch.Load()
	s.recipients = nil
	return nil
}

func (s *submission) Rcpt(address string, _ *smtp.RcptOptions) error {
	account, err := s.app.find(s.epoch, address)
	if err == nil && !slices.Contains(s.recipients, account) {
		s.recipients = append(s.recipients, account)
	}
	return s.clientError("RCPT", err)
}

func (s *submission) Data(message io.Reader) error {
	if len(s.recipients) == 0 { // a second MAIL has dropped them
		return &smtp.SMTPError{Code: 554, EnhancedCode: smtp.EnhancedCode{5, 5, 1}, Message: "No valid recipients"}
	}
	buffer := borrowBuffer()
	defer buffers.Put(buffer)
	if _, err := buffer.ReadFrom(message); err != nil {
		return err
	}
	return s.clientError("DATA", s.app.deliver(s.epoch, arrivalOf(buffer.Bytes()), s.recipients))
}

// Reset has nothing to do, since every message starts with Mail.
func (s *submission) Reset() {}

func (s *submission) Logout() error { return nil }

// clientError returns what the client is told of an error from the store.
func (s *submission) clientError(command string, err error) error {
	if err == nil {
		return nil
	}
	switch s.app.faults.Problem(command, err) {
	case serve.ErrWrongLogin:
		return smtp.ErrAuthFailed
	case errNoAccount:
		return &smtp.SMTPError{
			Code:         550,
			EnhancedCode: smtp.EnhancedCode{5, 1, 1},
			Message:      "No such mailbox here, and this server does not relay",
		}
	case serve.ErrUnavailable:
		return &smtp.SMTPError{
			Code:         451,
			EnhancedCode: smtp.EnhancedCode{4, 3, 2},
			Message:      "The mailboxes are being prepared; try again",
		}
	default:
		return &smtp.SMTPError{
			Code:         451,
			EnhancedCode: smtp.EnhancedCode{4, 3, 0},
			Message:      "The server failed; its log has the cause",
		}
	}
}
