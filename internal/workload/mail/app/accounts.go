package app

import (
	"database/sql"
	"errors"

	"tilemark/internal/workload/kit/serve"
	"tilemark/internal/workload/kit/sqldb"
	"tilemark/internal/workload/mail/wire"
)

var errNoAccount = serve.NotFound("there is no such mailbox here")

// find returns the account that has an address.
func (a *App) find(t *epoch, address string) (account wire.Account, err error) {
	err = a.read(t, func(c *sqldb.Conn) error {
		return c.Row(`SELECT id FROM accounts WHERE address = ?`, address).Scan(&account)
	})
	return account, serve.OrMissing(err, errNoAccount)
}

// logIn returns the account that has an address and a password, or serve.ErrWrongLogin.
func (a *App) logIn(address, password string) (account wire.Account, err error) {
	var salt, hash []byte
	err = a.read(a.epoch.Load(), func(c *sqldb.Conn) error {
		return c.Row(`SELECT id, salt, hash FROM accounts WHERE address = ?`, address).Scan(&account, &salt, &hash)
	})
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		return 0, err
	}
	return account, serve.CheckPassword(password, salt, hash)
}
