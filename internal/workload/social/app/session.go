package app

import (
	"database/sql"
	"errors"
	"net/http"

	"tilemark/internal/workload/kit/serve"
	"tilemark/internal/workload/kit/sqldb"
	"tilemark/internal/workload/social/wire"
)

const accountByLogin sqldb.Statement = `SELECT id, town, salt, hash FROM people WHERE login = ?`

func (a *App) viewerOf(r *http.Request) personID {
	if cookie, err := r.Cookie(wire.SessionCookie); err == nil {
		if id, genuine := a.tokens.Check(cookie.Value); genuine {
			return personID(id)
		}
	}
	return 0
}

func sessionCookie(token string) *http.Cookie {
	return &http.Cookie{
		Name:     wire.SessionCookie,
		Value:    token,
		Path:     "/",
		Secure:   true,
		HttpOnly: true,
		SameSite: http.SameSiteLaxMode,
	}
}

func (r request) logIn() (view, error) {
	const largestLogin = 4 << 10
	r.Body = http.MaxBytesReader(r.reply, r.Body, largestLogin)
	if err := r.ParseForm(); err != nil {
		return nil, formProblem(err)
	}
	var town wire.TownID
	var salt, stored []byte
	err := r.read(func(c *sqldb.Conn) error {
		return c.Row(accountByLogin, r.PostForm.Get(string(wire.LoginField))).Scan(&r.viewer, &town, &salt, &stored)
	})
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		return nil, err
	}
	if err := serve.CheckPassword(r.PostForm.Get(string(wire.PasswordField)), salt, stored); err != nil {
		return nil, err
	}
	http.SetCookie(r.reply, sessionCookie(r.app.tokens.Issue(int64(r.viewer))))
	return r.frontPage(town)
}

func (r request) logOut() (view, error) {
	expired := sessionCookie("")
	expired.MaxAge = -1
	http.SetCookie(r.reply, expired)
	r.viewer = 0
	return r.frontPage(firstTown)
}
