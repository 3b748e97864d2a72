package sqldb

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"
)

// A schema is ours if it has our prefix and a lease table. A live run renews the lease, by the server's clock.
const (
	SchemaPrefix = "tilemark_"
	leaseTable   = "tilemark_lease"
	leaseTerm    = time.Minute
)

func (d *dialect) newLease() string {
	return fmt.Sprintf("CREATE TABLE %s (renewed %s NOT NULL); INSERT INTO %[1]s VALUES (CURRENT_TIMESTAMP)",
		leaseTable, d.moment)
}

func (db *DB) renewLease() {
	defer close(db.stopped)
	for tick := time.Tick(leaseTerm / 4); ; {
		select {
		case <-tick:
			ctx, cancel := context.WithTimeout(context.Background(), leaseTerm/4)
			// A failure is ignored, since three more tries come before the lease runs out.
			// The renewal has its own connection from the pool, so the application cannot hold it up.
			renew := fmt.Sprintf("UPDATE %s.%s SET renewed = CURRENT_TIMESTAMP", db.server.schemaName(), leaseTable)
			_, _ = db.pool.ExecContext(ctx, renew)
			cancel()
		case <-db.closing:
			return
		}
	}
}

var ourSchema = regexp.MustCompile(`^` + SchemaPrefix + `([a-z0-9_]+)$`)

// DropLeftovers returns the labels of dead runs' schemas on a server and, unless it is a dry run, drops them.
func DropLeftovers(ctx context.Context, address string, dryRun bool) (dead []string, err error) {
	s, err := Server{URL: address}.openPool()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, serverTimeout)
	defer cancel()
	conn, err := connect(ctx, s.pool, s.dialect)
	if err != nil {
		return nil, errors.Join(err, s.pool.Close())
	}
	defer func() { err = errors.Join(err, closeAll(s.pool, []*Conn{conn})) }()
	const schemasWithTable = "SELECT table_schema FROM information_schema.tables WHERE table_name = ?"
	schemas, err := All(conn, scanName, schemasWithTable, leaseTable)
	for _, schema := range schemas {
		match := ourSchema.FindStringSubmatch(schema)
		if match == nil || err != nil {
			continue
		}
		var live int
		query := fmt.Sprintf("SELECT count(*) FROM %s.%s WHERE renewed > CURRENT_TIMESTAMP - INTERVAL '%.0f' SECOND",
			schema, leaseTable, leaseTerm.Seconds())
		if err = conn.Row(Statement(query)).Scan(&live); err != nil || live > 0 {
			continue
		}
		s.Label = match[1]
		if !dryRun {
			err = s.drop()
		}
		if err == nil {
			dead = append(dead, s.Label)
		}
	}
	return dead, err
}
