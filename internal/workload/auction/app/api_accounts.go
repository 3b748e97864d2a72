package app

import (
	"database/sql"
	"errors"
	"net/http"

	"tilemark/internal/workload/auction/wire"
	"tilemark/internal/workload/kit/serve"
	"tilemark/internal/workload/kit/sqldb"
)

func (a *App) login(w http.ResponseWriter, r *http.Request) error {
	if a.state.Load() == nil {
		return serve.ErrUnavailable
	}
	credentials, err := serve.ReadJSON[wire.Credentials](r)
	if err != nil {
		return err
	}
	var account wire.AccountID
	var salt, stored []byte
	err = a.db.Read(r.Context(), func(c *sqldb.Conn) error {
		return c.Row(`SELECT id, salt, hash FROM accounts WHERE login = ?`, credentials.Login).
			Scan(&account, &salt, &stored)
	})
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		return err
	}
	if err := serve.CheckPassword(credentials.Password, salt, stored); err != nil {
		return err
	}
	return serve.WriteJSON(w, wire.Session{Account: account, Token: a.tokens.Issue(int64(account))})
}

func logout(r request) (wire.Farewell, error) {
	return wire.Farewell{Account: r.account}, r.state.histories.leave(r)
}

func profile(r request) (wire.Profile, error) {
	p := wire.Profile{Account: r.account}
	err := r.read(func(c *sqldb.Conn) error {
		return c.Row(`SELECT login, name, address FROM accounts WHERE id = ?`, r.account).
			Scan(&p.Login, &p.Name, &p.Address)
	})
	return p, serve.OrMissing(err, serve.ErrNotLoggedIn)
}
