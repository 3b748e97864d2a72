// Package app is the server side of the mail workload: an SMTP and an IMAP
// server over one store, the loader of its data, and the audit.
//
// The database is the source of truth. Memory holds only what each IMAP session
// has been told of its folder, and a count of each account's changes.
package app

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"tilemark/internal/workload"
	"tilemark/internal/workload/kit/dataset"
	"tilemark/internal/workload/kit/serve"
	"tilemark/internal/workload/kit/sqldb"
	"tilemark/internal/workload/mail/wire"
)

// The names of the database, and of the folder that holds the stock's messages, in the site's folder.
const (
	DatabaseFile = "mail.db"
	StockFolder  = "stock"
)

// LargestMessage is the most bytes that SMTP and APPEND take.
const LargestMessage = 10 << 20

// App is the mail server. It turns everyone away until Prepare has succeeded.
type App struct {
	dir  string
	seed uint64
	// size is the number of messages with which a mailbox starts.
	size int

	db     *sqldb.DB
	packs  dataset.Packs
	faults *serve.Faults

	// epoch is nil before Prepare, during it, and after Close.
	epoch atomic.Pointer[epoch]
	// validity is the UIDVALIDITY of the latest epoch.
	validity uint32
	busy     serve.Busy

	listeners []net.Listener
	accepting sync.WaitGroup
	servers   []server
}

// server serves one protocol.
type server interface {
	Serve(net.Listener) error
	io.Closer
}

// Serve opens the site's data, creating an empty store if there is none, and starts both servers.
func Serve(site workload.Site) (workload.Server, error) {
	if site.Dir == "" {
		return nil, errors.New("the mail server needs a folder for its data")
	}
	stock := filepath.Join(site.Dir, StockFolder)
	if err := os.MkdirAll(stock, 0o755); err != nil {
		return nil, err
	}
	db, err := sqldb.OpenSQLite(filepath.Join(site.Dir, DatabaseFile), dataset.Schema+schema)
	if err != nil {
		return nil, err
	}
	a := &App{dir: site.Dir, seed: site.Seed, size: mailboxSize(site.Profile), db: db, faults: serve.NewFaults(site)}
	a.packs = dataset.Packs{Dir: stock, Slots: a.size * messagesPerRound}

	secure := &tls.Config{Certificates: []tls.Certificate{site.Certificate}}
	if err = a.start(site, wire.SMTP, a.smtpServer(secure)); err == nil {
		err = a.start(site, wire.IMAP, a.imapServer(secure))
	}
	if err != nil {
		return nil, errors.Join(err, a.Close())
	}
	return a, nil
}

func (a *App) start(site workload.Site, service workload.Service, s server) error {
	listener, err := serve.Listen(site, service)
	if err != nil {
		return err
	}
	a.listeners = append(a.listeners, listener)
	a.servers = append(a.servers, s)
	a.accepting.Go(func() {
		if err := s.Serve(listener); err != nil && !errors.Is(err, net.ErrClosed) {
			a.faults.Report("serving "+string(service), err)
		}
	})
	return nil
}

// Close ends all connections, and closes the database.
func (a *App) Close() error {
	for _, listener := range a.listeners {
		listener.Close()
	}
	a.accepting.Wait()
	for _, s := range a.servers {
		_ = s.Close() // all that it can report is that its listener is closed
	}
	return errors.Join(a.endEpoch(context.Background()), a.db.Close())
}

// panicLogger is the libraries' logger.
// It reports only panics, since users hang up by the thousand and each would otherwise log a line.
type panicLogger struct{ faults *serve.Faults }

func (p panicLogger) Printf(format string, args ...any) {
	if strings.HasPrefix(format, "panic") {
		p.faults.Report("serving a connection", fmt.Errorf(format, args...))
	}
}

func (panicLogger) Println(...any) {}
