package sqldb

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"
)

// A schema is ours if it has our prefix and the table of a lease, which a live run renews. The server's clock times it.
const (
	SchemaPrefix, leaseTable = "tilemark_", "tilemark_lease"
	leaseTerm                = time.Minute
)

func (d *dialect) newLease() string {
	return fmt.Sprintf("CREATE TABLE %s (renewed %s NOT NULL); INSERT INTO %[1]s VALUES (CURRENT_TIMESTAMP)", leaseTable, d.moment)
}

func (db *DB) keepLease() {
	defer close(db.stopped)
	for tick := time.Tick(leaseTerm / 4); ; {
		select {
		case <-tick:
			ctx, cancel := context.WithTimeout(context.Background(), leaseTerm/4)
			// Three more tries come before it runs out. The pool's own connection cannot be held up by the application's.
			_, _ = db.pool.ExecContext(ctx, fmt.Sprintf("UPDATE %s.%s SET renewed = CURRENT_TIMESTAMP", db.server.schemaName(), leaseTable))
			cancel()
		case <-db.closing:
			return
		}
	}
}

var ourSchema = regexp.MustCompile(`^` + SchemaPrefix + `([a-z0-9_]+)$`)

// DropLeftovers returns the labels of dead runs' schemas on a server and, unless it is a dry run, drops them.
func DropLeftovers(ctx context.Context, address string, dryRun bool) (dead []string, err error) {
	s, err := Server{URL: address}.reach()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	conn, err := connect(ctx, s.pool, s.dialect)
	if err != nil {
		return nil, errors.Join(err, s.pool.Close())
	}
	defer func() { err = errors.Join(err, closeAll(s.pool, []*Conn{conn})) }()
	schemas, err := All(conn, scanName, "SELECT table_schema FROM information_schema.tables WHERE table_name = ?", leaseTable)
	for _, schema := range schemas {
		match := ourSchema.FindStringSubmatch(schema)
		if match == nil || err != nil {
			continue
		}
		var live int
		query := fmt.Sprintf("SELECT count(*) FROM %s.%s WHERE renewed > CURRENT_TIMESTAMP - INTERVAL '%.0f' SECOND", schema, leaseTable, leaseTerm.Seconds())
		if err = conn.Row(Statement(query)).Scan(&live); err != nil || live > 0 {
			continue
		}
		if s.Label = match[1]; !dryRun {
			err = s.drop()
		}
		if err == nil {
			dead = append(dead, s.Label)
		}
	}
	return dead, err
}
