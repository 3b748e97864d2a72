package mail_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"tilemark/internal/record"
	"tilemark/internal/workload/mail/app"
	"tilemark/internal/workload/mail/wire"
	"tilemark/internal/workload/workloadtest"
)

func senders(step *workloadtest.Step) (accounts []int64) {
	for write, err := range step.Writes() {
		if err == nil && write.Kind == wire.MessageWrite {
			accounts = append(accounts, write.Owner)
		}
	}
	slices.Sort(accounts)
	return accounts
}

func TestHealthyStepsPassOnKeptConnections(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		first := r.Drive(90, 20*time.Second)
		r.healthy(r.Judge(first))
		second := r.Drive(90, 20*time.Second)
		r.healthy(r.Judge(second))
		if a, b := senders(first), senders(second); len(a) < 10 || slices.Equal(a, b) {
			t.Errorf("the senders were %v, and then %v", a, b)
		}
		// One user gets less mail than it clears, so its inbox runs empty.
		r.healthy(r.Judge(r.Drive(1, 30*time.Minute)))
		if left := query[int64](r, `SELECT count(*) FROM entries WHERE id < 1 << 32`); left > 2 {
			t.Errorf("the lone user's inbox still has %d messages", left)
		}
		if n := r.sessions.Load(); n != 90 {
			t.Errorf("90 users made %d IMAP connections", n)
		}
	})
}

func TestALongStepKeepsMailboxesAndDiskNearTheirSize(t *testing.T) {
	if testing.Short() {
		t.Skip("twenty minutes of simulated load take long under the race detector")
	}
	synctest.Test(t, func(t *testing.T) {
		const users = 141
		r := newRig(t)
		r.healthy(r.Judge(r.Drive(users, 20*time.Minute)))
		mean := query[float64](r, `SELECT count(*) FROM entries`) / users
		largest := query[int64](r, `SELECT count(*) AS n FROM entries GROUP BY id >> 35 ORDER BY n DESC`)
		if mean < 9 || largest > 11 {
			t.Errorf("mailboxes hold %.1f messages on average, and up to %d; want about 10", mean, largest)
		}
		held := query[int64](r, `SELECT count(DISTINCT message) FROM entries WHERE message >= 1 << 40`)
		bodies, sent := query[int64](r, `SELECT count(*) FROM bodies`), query[int64](r, `SELECT count(*) FROM messages`)
		if bodies != held || bodies > sent/2 {
			t.Errorf("%d bodies are stored, for %d messages in mailboxes and %d sent", bodies, held, sent)
		}
		used, needed := r.Stored("*"), int64(r.Needs(record.Load{Users: users}, record.Quick, 20*time.Minute).Nodes["mail"].Disk)
		t.Logf("mailboxes hold %.1f messages; %d bytes are used of %d", mean, used, needed)
		if needed < used || needed > used*14/10 {
			t.Errorf("the step took %d bytes, and Needs says %d", used, needed)
		}
	})
}

// corruptStock changes a letter in every thousand bytes of the packs, past their tables.
func (r *rig) corruptStock() {
	packs, _ := filepath.Glob(filepath.Join(r.Dir, app.StockFolder, "*"))
	for _, path := range packs {
		pack, err := os.ReadFile(path)
		for i := 1000; i < len(pack); i += 1000 {
			if pack[i] == 'o' {
				pack[i] = 'a'
			}
		}
		if err == nil {
			err = os.WriteFile(path, pack, 0o644)
		}
		if err != nil {
			r.t.Error(err)
		}
	}
}

func TestASlowOrCorruptServerFails(t *testing.T) {
	if testing.Short() {
		t.Skip("three steps take long under the race detector")
	}
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		step := func() record.Step { return r.Judge(r.Drive(90, 30*time.Second)) }
		r.slowness.Store(int64(450 * time.Millisecond))
		r.healthy(step())

		r.slowness.Store(int64(600 * time.Millisecond))
		if s := step(); s.Verdict != record.Fail || s.Cause.Operation != "Send" || !slices.Equal(s.Cause.Rules, []record.Rule{record.LimitRule}) {
			t.Errorf("slow sends: %s %q", s.Verdict, s.Reasons)
		}

		r.slowness.Store(0)
		r.sabotage = r.corruptStock
		s := step()
		if s.Verdict != record.Fail || s.Cause.Operation != "Read" || !slices.Equal(s.Cause.Rules, []record.Rule{record.ErrorsRule}) {
			t.Errorf("corrupt bodies: %s %q", s.Verdict, s.Reasons)
		}
		for _, op := range s.Operations {
			for _, failure := range op.Failures {
				// Each failure ends its session, so any other class is a failure to open a new one.
				if failure.Class != record.BadContent {
					t.Errorf("corrupt bodies: %s: %+v", op.Name, failure)
				}
			}
		}
	})
}
