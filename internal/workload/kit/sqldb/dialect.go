package sqldb

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"syscall"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/pgconn"
)

// dialect is how one database differs. Statements and schemas are written for SQLite.
type dialect struct {
	beginRead Statement
	// placeholder writes the nth argument of a translated statement, counting from 1. It is nil for SQLite.
	placeholder func(n int) string
	types       *strings.Replacer
	// moment is the type of a time that is the same in every time zone.
	moment string

	// These are formats, given the schema's name.
	create, use, drop string
	// durable is a query for whether commits reach the disk. tables is a query for a named schema's tables.
	durable, tables Statement
	// analyse is a format that takes a table's name, and next is one that takes a sequence's name.
	analyse, next string
}

var (
	sqliteDialect   = dialect{beginRead: "BEGIN"}
	postgresDialect = dialect{
		beginRead:   "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
		placeholder: func(n int) string { return "$" + strconv.Itoa(n) },
		types:       strings.NewReplacer("INTEGER", "BIGINT", "BLOB", "BYTEA"),
		moment:      "TIMESTAMPTZ",
		create:      "CREATE SCHEMA %s",
		drop:        "DROP SCHEMA IF EXISTS %s CASCADE",
		use: "SET search_path = %s; SET synchronous_commit = on; " +
			"SET default_transaction_isolation = 'read committed'",
		durable: "SELECT current_setting('fsync') = 'on'",
		analyse: "VACUUM (ANALYZE) %s",
		next:    "SELECT nextval('%s')",
		tables:  "SELECT table_name FROM information_schema.tables WHERE table_schema = ?",
	}
	mariaDialect = dialect{
		beginRead:   "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; START TRANSACTION READ ONLY",
		placeholder: func(int) string { return "?" },
		types:       strings.NewReplacer("INTEGER", "BIGINT", "TEXT NOT NULL UNIQUE", "VARCHAR(190) NOT NULL UNIQUE"),
		moment:      "TIMESTAMP",
		create:      "CREATE DATABASE %s CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin",
		drop:        "DROP DATABASE IF EXISTS %s",
		use:         "USE %s; SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED",
		durable:     "SELECT @@innodb_flush_log_at_trx_commit IN (1, 3)",
		analyse:     "ANALYZE TABLE %s",
		next:        "SELECT NEXTVAL(%s)",
		tables: "SELECT table_name FROM information_schema.tables WHERE table_schema = ? " +
			"AND table_type = 'BASE TABLE'",
	}
)

var placeholders = regexp.MustCompile(`\?\d*`)

// translate returns a statement's text and, unless that is unchanged, which argument each of its placeholders takes.
func (d *dialect) translate(s Statement) (text string, order []int) {
	if d.placeholder == nil {
		return string(s), nil
	}
	// SQLite takes CROSS JOIN as a hint of the join order. The other engines' planners need no hint.
	order = []int{}
	text = strings.ReplaceAll(string(s), "CROSS JOIN", "JOIN")
	text = placeholders.ReplaceAllStringFunc(text, func(placeholder string) string {
		n, err := strconv.Atoi(placeholder[1:])
		if err != nil {
			n = len(order) + 1
		}
		order = append(order, n-1)
		return d.placeholder(len(order))
	})
	return text, order
}

var indexColumns = regexp.MustCompile(`(CREATE INDEX [^;]*)\);`)

// schema translates a schema's types. It also ends each index with the id column, as SQLite does by itself.
func (d *dialect) schema(text string) string {
	return indexColumns.ReplaceAllStringFunc(d.types.Replace(text), func(index string) string {
		if strings.Contains(index, " id") {
			return index
		}
		return strings.TrimSuffix(index, ");") + ", id);"
	})
}

// ErrBadText is returned for a text that a server cannot store.
var ErrBadText = errors.New("a text holds a character that cannot be stored")

// errConflict marks a transaction that the server undid to break a deadlock.
var errConflict = errors.New("the transaction met another")

func wrapServerError(err error) error {
	var code string
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		code = failure.Code
	} else if failure, ok := errors.AsType[*mysql.MySQLError](err); ok {
		code = strconv.Itoa(int(failure.Number))
	}
	switch code {
	case "22021", "1366", "1300", "1267":
		return fmt.Errorf("%w: %w", ErrBadText, err)
	case "40P01", "40001", "1213":
		return fmt.Errorf("%w: %w", errConflict, err)
	case "53100", "1021", "1114":
		return fmt.Errorf("%w: %w", err, syscall.ENOSPC)
	}
	return err
}
