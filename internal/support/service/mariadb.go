package service

import (
	"context"
	"fmt"
	"syscall"

	"tilemark/internal/node"
)

// MariaDB is the database server's program.
var MariaDB = node.Program{Name: "mariadbd", Packages: "mariadb-server", Privileges: node.SwitchUser}

var mariaInstall = node.Program{Name: "mariadb-install-db", Packages: "mariadb-server"}

// MariaURL returns the URL of the server at an address.
func MariaURL(address, secret string) string { return URL("mariadb", address, secret, "") }

// A relative socket is in the data folder, where no length of path is too long for it.
const mariaConfig = `[mariadbd]
datadir = %q
socket = mariadb.sock
bind_address = %s
port = %s
skip_name_resolve
max_connections = %d
max_prepared_stmt_count = 1000000
character_set_server = utf8mb4
innodb_buffer_pool_size = %dM
innodb_log_file_size = %dM
innodb_flush_log_at_trx_commit = 1
innodb_doublewrite = 1
`

// StartMariaDB starts a new, empty server for the given number of connections.
func StartMariaDB(ctx context.Context, home Home, connections int) (*Service, error) {
	s, err := open(home, MariaDB)
	if err != nil {
		return nil, err
	}
	s.statistics = func(ctx context.Context) ([]byte, error) {
		source := fmt.Sprintf("%s:%s@tcp(%s)/", User, home.Secret, home.Local())
		return tabulate(ctx, "mysql", source, "SHOW GLOBAL STATUS")
	}
	mib := int(home.Memory / node.MiB)
	return s.setUp(
		func() error { return s.detectVersion(ctx, MariaDB, "--no-defaults", "--version") },
		func() error {
			args := []string{"--no-defaults", "--datadir=./data", "--skip-test-db", "--skip-name-resolve"}
			_, err := s.run(ctx, launch{program: mariaInstall, args: args})
			return err
		},
		func() error {
			const createUser = "CREATE USER %s IDENTIFIED BY '%s';\nGRANT ALL ON *.* TO %[1]s;\n"
			return s.writePrivate("user.sql", fmt.Appendf(nil, createUser, User, home.Secret))
		},
		func() error {
			return s.writeConfig("my.cnf", mariaConfig, s.path("data"), home.Host, home.Port,
				connections+10, mib/2, min(max(mib/8, 96), 4096))
		},
		func() error {
			_, err := s.start(ctx, launch{
				program: MariaDB,
				args:    []string{"--defaults-file=" + s.path("my.cnf"), "--init-file=" + s.path("user.sql")},
				stop:    syscall.SIGKILL,
				ready:   "ready for connections",
			})
			return err
		})
}
