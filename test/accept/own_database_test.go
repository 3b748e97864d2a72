//go:build accept && linux

package accept

import (
	"database/sql"
	"net"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"tilemark/internal/node"
	"tilemark/internal/support/service"
)

// ownDatabase is a user's server, which holds a schema with a name like ours.
type ownDatabase struct {
	*sql.DB
	t   *testing.T
	url string
}

const ownPassword, ownSchema = "open-sesame", "tilemark_mine"

func startOwnDatabase(t *testing.T, engine string) ownDatabase {
	dir, err := os.MkdirTemp("/var/tmp", "accept") //nolint:usetesting // on a disk
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	home := service.Home{Dir: dir + "/server", CPUs: 1, Memory: 512 * node.MiB, Host: "127.0.0.1", Port: freePort(t), Secret: ownPassword}
	start, url := service.StartPostgres, service.PostgresURL(home.Local(), ownPassword)
	driver, source := "pgx", url
	if engine == "mariadb" {
		start, url = service.StartMariaDB, service.MariaURL(home.Local(), ownPassword)
		driver, source = "mysql", service.User+":"+ownPassword+"@tcp("+net.JoinHostPort(home.Host, home.Port)+")/"
	}
	server, err := start(t.Context(), home, 100)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Stop)
	db, err := sql.Open(driver, source)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	own := ownDatabase{db, t, url}
	own.do("CREATE SCHEMA " + ownSchema)
	own.do("CREATE TABLE " + ownSchema + ".bids (id INTEGER)")
	return own
}

func (o ownDatabase) do(statement string) {
	o.t.Helper()
	if _, err := o.Exec(statement); err != nil {
		o.t.Fatal(err)
	}
}

// ours returns the schemas of runs, and fails if the user's own has gone.
func (o ownDatabase) ours() (schemas []string) {
	o.t.Helper()
	rows, err := o.Query("SELECT table_schema FROM information_schema.tables WHERE table_name = 'bids'")
	if err != nil {
		o.t.Fatal(err)
	}
	defer rows.Close()
	for rows.Next() {
		schemas = append(schemas, "")
		err = rows.Scan(&schemas[len(schemas)-1])
	}
	if err != nil || rows.Err() != nil || !slices.Contains(schemas, ownSchema) {
		o.t.Fatalf("the schemas are %v: %v, %v", schemas, err, rows.Err())
	}
	return slices.DeleteFunc(schemas, func(name string) bool { return name == ownSchema })
}

func TestLabOnlyOurSchemaComesAndGoesInAUsersDatabase(t *testing.T) {
	binary := build(t)
	for _, engine := range []string{"postgresql", "mariadb"} {
		t.Run(engine, func(t *testing.T) {
			own := startOwnDatabase(t, engine)
			setting := "workload.database_url=" + own.url
			// A server that leaves must not take the schema with it.
			r, _ := startFull(t, binary, setting, "timing.measure=10s", "elastic.schedule=[{at: 1s, count: 1}]").end(0)
			if left := own.ours(); len(left) > 0 || len(r.Summary.Steps[0].Events) != 1 {
				t.Errorf("left behind: %v, after %+v", left, r.Summary.Steps[0].Events)
			}
			if found := tool(t, "sh", "-c", `grep -rl "$0" "$1" || true`, ownPassword, r.Dir); len(found) > 0 {
				t.Errorf("the password is in %v", found)
			}

			killed := startFull(t, binary, setting, "timing.measure=60s")
			killed.awaitSeconds(1)
			// Frozen first, no agent can tidy up when the controller goes.
			pids := []int{killed.agent("auction-app-1"), killed.agent("auction-app-2"), killed.Process.Pid}
			if slices.Contains(pids, 0) {
				t.Fatalf("an agent was not found: %v", pids)
			}
			for _, signal := range []syscall.Signal{syscall.SIGSTOP, syscall.SIGKILL} {
				for _, pid := range pids {
					if err := syscall.Kill(pid, signal); err != nil {
						t.Fatal(err)
					}
				}
			}
			killed.end(-1)
			t.Setenv("TMPDIR", killed.scratch)
			command(t, binary, 0, "clean", "auction-full", "--set", setting)
			left := own.ours()
			if len(left) != 1 {
				t.Fatalf("while its lease runs, a schema must stay; there are %v", left)
			}
			own.do("UPDATE " + left[0] + ".tilemark_lease SET renewed = renewed - INTERVAL '61' SECOND")
			if said := command(t, binary, 0, "clean", "auction-full", "--set", setting); !strings.Contains(said, left[0]) || len(own.ours()) > 0 {
				t.Errorf("there are still %v", own.ours())
			}
		})
	}
}
