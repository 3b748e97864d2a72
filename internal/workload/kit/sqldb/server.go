package sqldb

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"
	_ "github.com/jackc/pgx/v5/stdlib" // the driver "pgx"
)

// Server is a schema of ours on PostgreSQL or MariaDB. Nothing else there is touched.
type Server struct {
	URL string
	// Label makes the schema's name.
	Label string
	// First is true for the client that creates the schema, which the others then use.
	First bool
	// Ours is true if the run started the server, and so may give it administrative commands.
	Ours bool
}

// Connections is the most that one DB makes to a server.
const Connections = 24

// Engine is a kind of server.
type Engine string

// The engines.
const (
	PostgreSQL Engine = "postgresql"
	MariaDB    Engine = "mariadb"
)

var errBadURL = errors.New("a database's URL is postgres://USER:PASSWORD@HOST:PORT/DATABASE " +
	"or mariadb://USER:PASSWORD@HOST:PORT")

// EngineOf returns the kind of server that a URL names. Its error does not quote the URL.
func EngineOf(address string) (Engine, error) {
	u, err := url.Parse(address)
	if err != nil || u.Hostname() == "" {
		return "", errBadURL
	}
	switch u.Scheme {
	case "postgres", "postgresql":
		return PostgreSQL, nil
	case "mariadb", "mysql":
		return MariaDB, nil
	}
	return "", errBadURL
}

type server struct {
	Server
	pool    *sql.DB
	dialect *dialect
}

func (s Server) openPool() (*server, error) {
	engine, err := EngineOf(s.URL)
	if err != nil {
		return nil, err
	}
	if engine == PostgreSQL {
		pool, err := sql.Open("pgx", s.URL)
		return &server{s, pool, &postgresDialect}, err
	}
	u, _ := url.Parse(s.URL) // EngineOf has parsed it without an error
	config, err := mysql.ParseDSN("/?" + u.RawQuery)
	if err != nil {
		return nil, err
	}
	config.Net = "tcp"
	config.Addr = net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "3306"))
	config.User = u.User.Username()
	config.Passwd, _ = u.User.Password()
	config.MultiStatements = true
	config.ClientFoundRows = true
	config.Logger = &mysql.NopLogger{}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	return &server{s, sql.OpenDB(connector), &mariaDialect}, nil
}

func (s *server) schemaName() string { return SchemaPrefix + s.Label }

// Open opens a schema on a server or, if that has no URL, a file.
func Open(ctx context.Context, on Server, path, schema string) (*DB, error) {
	if on.URL == "" {
		return OpenSQLite(path, schema)
	}
	s, err := on.openPool()
	if err != nil {
		return nil, err
	}
	s.pool.SetMaxIdleConns(0)
	if err := s.create(ctx, schema); err != nil {
		return nil, errors.Join(fmt.Errorf("opening the database: %w", err), s.pool.Close())
	}
	db := newDB(s.pool, nil, make([]*Conn, Connections-1))
	db.dialect, db.server = s.dialect, s
	go db.renewLease()
	return db, nil
}

// serverTimeout bounds making a connection, and creating or dropping a schema.
const serverTimeout = time.Minute

func (s *server) create(ctx context.Context, schema string) error {
	ctx, cancel := context.WithTimeout(ctx, serverTimeout)
	defer cancel()
	var durable bool
	if err := s.pool.QueryRowContext(ctx, string(s.dialect.durable)).Scan(&durable); err != nil || !durable {
		return cmp.Or(err,
			errors.New("the server does not flush its commits, so its result would compare with no other; "+
				"turn on fsync, or innodb_flush_log_at_trx_commit"))
	}
	if !s.First {
		return nil
	}
	if _, err := s.pool.ExecContext(ctx, fmt.Sprintf(s.dialect.create, s.schemaName())); err != nil {
		return err
	}
	setUp := []string{fmt.Sprintf(s.dialect.use, s.schemaName()), s.dialect.newLease(), s.dialect.schema(schema)}
	_, err := s.pool.ExecContext(ctx, strings.Join(setUp, ";\n"))
	if err != nil {
		return errors.Join(err, s.drop())
	}
	return nil
}

func (s *server) connect(ctx context.Context) (*Conn, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), serverTimeout)
	defer cancel()
	conn, err := connect(ctx, s.pool, s.dialect)
	if err != nil {
		return nil, err
	}
	if err := conn.control(Statement(fmt.Sprintf(s.dialect.use, s.schemaName()))); err != nil {
		return nil, errors.Join(err, conn.close())
	}
	return conn, nil
}

// drop drops the schema, unless the server is ours: that one is removed with its node.
func (s *server) drop() error {
	if s == nil || s.Ours {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), serverTimeout)
	defer cancel()
	if _, err := s.pool.ExecContext(ctx, fmt.Sprintf(s.dialect.drop, s.schemaName())); err != nil {
		return fmt.Errorf("dropping the schema %s: %w", s.schemaName(), err)
	}
	return nil
}

func (s *server) analyseTables(ctx context.Context) error {
	conn, err := s.connect(ctx)
	if err != nil {
		return err
	}
	tables, err := All(conn, scanName, s.dialect.tables, s.schemaName())
	var chores []string
	for _, table := range tables {
		chores = append(chores, fmt.Sprintf(s.dialect.analyse, table))
	}
	if s.Ours && s.dialect == &postgresDialect {
		chores = append(chores, "CHECKPOINT")
	}
	for i := 0; err == nil && i < len(chores); i++ {
		_, err = conn.conn.ExecContext(ctx, chores[i])
	}
	return errors.Join(err, conn.close())
}

func scanName(row Row) (name string, err error) {
	err = row.Scan(&name)
	return name, err
}

// writeOnServer runs a job in a transaction of its own, and retries if the server aborts that to break a deadlock.
func (db *DB) writeOnServer(ctx context.Context, job func(*Tx) error) error {
	const attempts = 5
	var tx Tx
	err := errConflict
	for i := 0; i < attempts && errors.Is(err, errConflict); i++ {
		tx = Tx{}
		tx.Conn, err = db.borrow(ctx)
		if err != nil {
			return err
		}
		err = tx.run(job)
		db.release(tx.Conn)
	}
	for i := 0; err == nil && i < len(tx.committed); i++ {
		tx.committed[i]()
	}
	return err
}

func (tx *Tx) run(job func(*Tx) error) error {
	if err := tx.control("BEGIN"); err != nil {
		return err
	}
	if err := job(tx); err != nil {
		_ = tx.control("ROLLBACK") // a connection that cannot roll back is replaced
		return err
	}
	return tx.control("COMMIT")
}
