package service

import (
	"context"
	"fmt"
	"net/url"
	"syscall"

	"tilemark/internal/node"
)

const postgresFolder = "/usr/lib/postgresql/*/bin"

// PostgreSQL is the database server's program.
var PostgreSQL = node.Program{
	Name:       "postgres",
	Packages:   "postgresql",
	Folder:     postgresFolder,
	Privileges: node.SwitchUser,
}

var initdb = node.Program{Name: "initdb", Packages: "postgresql", Folder: postgresFolder}

// URL returns the URL of a service that takes the secret as a password.
func URL(scheme, address, secret, rest string) string {
	return fmt.Sprintf("%s://%v@%s/%s", scheme, url.UserPassword(User, secret), address, rest)
}

// PostgresURL returns the URL of the server at an address.
func PostgresURL(address, secret string) string {
	return URL("postgres", address, secret, "postgres?sslmode=disable")
}

const postgresConfig = `listen_addresses = '%s'
port = %s
unix_socket_directories = ''
max_connections = %d
dynamic_shared_memory_type = mmap
shared_buffers = %dMB
effective_cache_size = %dMB
maintenance_work_mem = %dMB
max_wal_size = %dMB
max_parallel_workers_per_gather = 0
random_page_cost = 1.1
jit = off
fsync = on
synchronous_commit = on
full_page_writes = on
`

// StartPostgres starts a new, empty server for the given number of connections.
func StartPostgres(ctx context.Context, home Home, connections int) (*Service, error) {
	s, err := open(home, PostgreSQL)
	if err != nil {
		return nil, err
	}
	s.statistics = func(ctx context.Context) ([]byte, error) {
		return tabulate(ctx, "pgx", PostgresURL(home.Local(), home.Secret),
			"SELECT * FROM pg_stat_database WHERE datname = 'postgres'",
			"SELECT * FROM pg_stat_bgwriter",
			"SELECT * FROM pg_stat_user_tables")
	}
	mib := int(home.Memory / node.MiB)
	return s.setUp(
		func() error { return s.detectVersion(ctx, PostgreSQL, "--version") },
		func() error { return s.writePrivate("password", []byte(home.Secret)) },
		func() error {
			_, err := s.run(ctx, launch{program: initdb, args: []string{
				"-D", "data", "-U", User, "--pwfile=password", "--auth=scram-sha-256", "--locale=C", "-E", "UTF8",
				"--no-sync",
			}})
			return err
		},
		func() error { return s.writePrivate("data/pg_hba.conf", []byte("host all all all scram-sha-256\n")) },
		func() error {
			return s.writeConfig("postgresql.conf", postgresConfig, home.Host, home.Port, connections+10,
				mib/4, mib*3/4, min(max(mib/16, 16), 2048), max(1024, 2*mib))
		},
		func() error {
			_, err := s.start(ctx, launch{
				program: PostgreSQL,
				args:    []string{"-D", "data", "--config-file=" + s.path("postgresql.conf")},
				stop:    syscall.SIGQUIT,
				ready:   "ready to accept connections",
			})
			return err
		})
}
