package mail_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"tilemark/internal/record"
	"tilemark/internal/workload/mail/app"
)

// digest sums up all that the application has stored.
func (r *rig) digest() string {
	sum := sha256.New()
	for _, statement := range []string{
		`SELECT group_concat(concat_ws(' ', id, message, bytes, flags, received)) FROM entries`,
		`SELECT group_concat(concat_ws(' ', id, address, hex(salt), hex(hash))) FROM accounts`,
		`SELECT count(*) FROM folders`, `SELECT count(*) FROM messages`, `SELECT count(*) FROM bodies`, `SELECT count(*) FROM departures`,
	} {
		fmt.Fprintln(sum, query[string](r, statement))
	}
	packs, _ := filepath.Glob(filepath.Join(r.Dir, app.StockFolder, "*"))
	for _, path := range packs {
		pack, err := os.ReadFile(path)
		if err != nil {
			r.t.Fatal(err)
		}
		sum.Write(pack)
	}
	return fmt.Sprintf("%d packs, %x", len(packs), sum.Sum(nil))
}

func TestPrepareDependsOnlyOnTheLoad(t *testing.T) {
	if testing.Short() {
		t.Skip("loading the stock again and again takes long under the race detector")
	}
	synctest.Test(t, func(t *testing.T) {
		fresh := newRig(t)
		fresh.prepare(90)
		want := fresh.digest()
		if sizes := query[string](fresh, `SELECT group_concat(DISTINCT n) FROM (SELECT count(*) AS n FROM entries GROUP BY id >> 32)`); sizes != "10" {
			t.Errorf("folders start with %s messages; want 10", sizes)
		}

		r := newRig(t)
		interrupted, cancel := context.WithCancel(t.Context())
		cancel()
		for _, c := range []struct {
			name   string
			before func()
		}{
			{"growing", func() { r.Drive(20, time.Minute) }},
			{"a step", func() { r.Drive(90, 10*time.Second) }},
			{"shrinking", func() { r.Drive(150, 5*time.Second) }},
			{"an interruption", func() { _ = r.Server.Prepare(interrupted, record.Load{Users: 500}, 1) }},
		} {
			c.before()
			r.prepare(90)
			if got := r.digest(); got != want {
				t.Errorf("after %s: %s; want %s", c.name, got, want)
			}
			if log, err := os.Stat(r.database() + "-wal"); err != nil || log.Size() > 0 {
				t.Errorf("after %s, the log is not empty: %v", c.name, err)
			}
		}
	})
}

func TestASessionThatOutlastsAStepSeesNothingStale(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.prepare(50)
		kept, polling, removed := r.logIn(0), r.logIn(0), r.logIn(49)
		validity := kept.want("STATUS INBOX (UIDVALIDITY)", "OK")
		kept.want("SELECT INBOX", "* 10 EXISTS")
		polling.want("SELECT INBOX", "* 10 EXISTS")
		kept.want("MOVE 1:4 Trash", "* 1 EXPUNGE")

		r.prepare(10)
		kept.want("FETCH 1 FLAGS", "NO [UNAVAILABLE]")
		kept.want("SELECT INBOX", "* 10 EXISTS")
		kept.want("STATUS Trash (MESSAGES)", "MESSAGES 0")
		if kept.want("STATUS INBOX (UIDVALIDITY)", "OK") == validity {
			t.Errorf("the UIDs were used anew under %q", validity)
		}
		polling.want("NOOP", "* BYE")
		removed.want("SELECT INBOX", "NO [NONEXISTENT]")
	})
}
