package app

import (
	"crypto/tls"

	"github.com/emersion/go-imap/v2"
	"github.com/emersion/go-imap/v2/imapserver"

	"tilemark/internal/workload/kit/serve"
	"tilemark/internal/workload/mail/wire"
)

func (a *App) imapServer(secure *tls.Config) server {
	return imapserver.New(&imapserver.Options{
		NewSession: func(conn *imapserver.Conn) (imapserver.Session, *imapserver.GreetingData, error) {
			return &session{app: a, conn: conn}, nil, nil
		},
		Caps:      imap.CapSet{imap.CapIMAP4rev1: {}, imap.CapMove: {}, imap.CapUIDPlus: {}},
		TLSConfig: secure, InsecureAuth: true, Logger: panicLogger{a.faults},
	})
}

// session is an IMAP session. The library calls only those methods that its state allows.
type session struct {
	app     *App
	conn    *imapserver.Conn
	account wire.Account
	// view is nil unless a folder is selected.
	view *view
}

var (
	_ imapserver.SessionMove        = (*session)(nil)
	_ imapserver.SessionAppendLimit = (*session)(nil)
)

func no(code imap.ResponseCode, text string) *imap.Error {
	return &imap.Error{Type: imap.StatusResponseTypeNo, Code: code, Text: text}
}

var (
	errNoFolder     = no(imap.ResponseCodeNonExistent, "There is no such folder")
	errFixedFolders = no(imap.ResponseCodeCannot, "Every account has the same folders")
	errReadOnly     = no(imap.ResponseCodeCannot, "The folder was opened read-only")
	errReset        = no(imap.ResponseCodeUnavailable, "The folder was reset for a new step; select it again")
)

// clientError returns what the client is told of an error from the store.
func (s *session) clientError(command string, err error) error {
	if err == nil {
		return nil
	}
	switch s.app.faults.Problem(command, err) {
	case serve.ErrWrongLogin:
		return imapserver.ErrAuthFailed
	case errNoAccount:
		return no(imap.ResponseCodeNonExistent, "The account was removed for a step with fewer users")
	case serve.ErrUnavailable:
		return no(imap.ResponseCodeUnavailable, "The mailboxes are being prepared; try again")
	default:
		return no(imap.ResponseCodeServerBug, "The server failed; its log has the cause")
	}
}

func (s *session) Login(address, password string) (err error) {
	s.account, err = s.app.logIn(address, password)
	return s.clientError("LOGIN", err)
}

func (s *session) Close() error { return nil }
