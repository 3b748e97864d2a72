package app

import (
	"cmp"
	"crypto/rand"
	"database/sql"
	"errors"
	"hash/crc32"
	"net/http"

	"tilemark/internal/workload/kit/serve"
	"tilemark/internal/workload/kit/sqldb"
	"tilemark/internal/workload/store/wire"
)

var errLoginTaken = &serve.Problem{Status: http.StatusConflict, Text: "that login is taken"}

func (r request) logIn(credentials wire.Credentials) (wire.Session, error) {
	session := wire.Session{Login: credentials.Login}
	var salt, stored []byte
	// The password is checked afterwards, so that hashing holds no connection.
	err := r.read(func(c *sqldb.Conn) error {
		err := c.Row(`SELECT id, login, salt, hash FROM customers WHERE login = ?`, credentials.Login).
			Scan(&session.Customer, &session.Login, &salt, &stored)
		if err != nil {
			return err
		}
		session.Bought, err = sqldb.All(c, scanProduct, selectProducts+`
			FROM (SELECT max(id) AS id FROM orders WHERE customer = ?) latest
			JOIN order_lines l ON l.id BETWEEN latest.id * 16 AND latest.id * 16 + 15
			JOIN products p ON p.id = l.product`, int64(session.Customer))
		if err != nil {
			return err
		}
		return r.addOffers(c, &session)
	})
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		return wire.Session{}, err
	}
	if err := serve.CheckPassword(credentials.Password, salt, stored); err != nil {
		return wire.Session{}, err
	}
	session.Token = r.app.tokens.Issue(int64(session.Customer))
	return session, nil
}

func (r request) register(n wire.NewCustomer) (wire.Session, error) {
	err := cmp.Or(checkText("login", n.Login, longestName), checkText("password", n.Password, longestName),
		checkText("name", n.Name, longestName), checkText("address", n.Address, longestText))
	if err == nil && (n.Phone < 1 || n.Card < 1) {
		err = serve.BadRequest("phone and card must be positive whole numbers")
	}
	if err != nil {
		return wire.Session{}, err
	}
	salt := []byte(rand.Text()[:serve.SaltBytes])
	hash, err := serve.HashPassword(n.Password, salt)
	if err != nil {
		return wire.Session{}, err
	}
	id := r.shop.customers.next()
	err = r.write(func(tx *sqldb.Tx) error {
		added, err := tx.Change(`
			INSERT INTO customers (id, login, salt, hash, name, address, phone, card) VALUES (?, ?, ?, ?, ?, ?, ?, ?)
			ON CONFLICT (login) DO NOTHING`, id, n.Login, salt, hash, n.Name, n.Address, n.Phone, n.Card)
		if err == nil && added == 0 {
			return errLoginTaken
		}
		return err
	})
	if err != nil {
		return wire.Session{}, err
	}
	session := wire.Session{
		Customer: wire.CustomerID(id),
		Login:    n.Login,
		Token:    r.app.tokens.Issue(id),
		Bought:   []wire.Product{},
	}
	err = r.read(func(c *sqldb.Conn) error { return r.addOffers(c, &session) })
	return session, err
}

// addOffers chooses the offers by the login and not the id, since a new customer's id depends on
// who else is registering.
func (r request) addOffers(c *sqldb.Conn, session *wire.Session) (err error) {
	after := int64(crc32.ChecksumIEEE([]byte(session.Login))) % int64(r.shop.catalog.Products()-wire.MostLines+1)
	session.Offers, err = sqldb.All(c, scanProduct, selectProducts+`FROM products p WHERE p.id > ? AND p.id <= ?`,
		after, after+wire.MostLines)
	return err
}

// customer is the holder of a token.
type customer struct {
	id   int64
	name string
}

func (r request) customer(c *sqldb.Conn, token string) (who customer, err error) {
	var genuine bool
	who.id, genuine = r.app.tokens.Check(token)
	if !genuine {
		return who, serve.ErrNotLoggedIn
	}
	err = c.Row(`SELECT name FROM customers WHERE id = ?`, who.id).Scan(&who.name)
	return who, serve.OrMissing(err, serve.ErrNotLoggedIn)
}
