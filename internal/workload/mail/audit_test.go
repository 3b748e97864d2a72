package mail_test

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"tilemark/internal/workload/workloadtest"
)

func TestTheAuditCatchesPlantedFaults(t *testing.T) {
	if testing.Short() {
		t.Skip("a step for each fault takes long under the race detector")
	}
	const (
		newest      = `(SELECT max(message) FROM entries)`
		newestEntry = `(SELECT max(id) FROM entries WHERE message = ` + newest + `)`
	)
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		for _, c := range []struct{ fault, finding string }{
			{`DELETE FROM entries WHERE id = ` + newestEntry, "did not reach a recipient: 1,"},
			{`INSERT INTO entries SELECT id + 1000, message, bytes, flags, received FROM entries WHERE id = ` + newestEntry, "more than once: 1,"},
			{`INSERT INTO departures VALUES (` + newest + `, ` + newestEntry + ` >> 35, 1)`, "more than once: 1,"},
			{`DELETE FROM bodies WHERE id = ` + newest, "body is lost: 1,"},
			{`UPDATE bodies SET data = substr(data, 1, length(data) - 1) WHERE id = ` + newest, "not what was sent: 1,"},
			{`UPDATE bodies SET data = zeroblob(length(data)) WHERE id = ` + newest, "not what was sent: 1,"},
		} {
			step := r.Drive(20, time.Minute)
			r.healthy(r.Judge(step))
			workloadtest.Plant(t, r.database(), c.fault)
			if findings, err := r.Server.Audit(t.Context(), step.Writes()); len(findings) != 1 || !strings.Contains(findings[0], c.finding) {
				t.Errorf("%s: %q, %v; want %q", c.fault, findings, err, c.finding)
			}
		}
	})
}

func TestTheAuditRemembersDamageToMessagesThatHaveGone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		step := r.Drive(20, time.Minute)
		workloadtest.Plant(t, r.database(), `UPDATE bodies SET data = substr(data, 1, 100) WHERE id = (SELECT max(id) FROM bodies)`)
		for account := range 20 {
			c := r.logIn(account)
			for _, folder := range []string{"INBOX", "Archive"} {
				c.want("SELECT "+folder, "OK")
				c.want(`STORE 1:* +FLAGS.SILENT (\Deleted)`, "OK")
				c.want("CLOSE", "OK")
			}
		}
		if left := query[int64](r, `SELECT count(*) FROM bodies`); left > 0 {
			t.Errorf("%d bodies outlived their entries", left)
		}
		if findings, err := r.Server.Audit(t.Context(), step.Writes()); len(findings) != 1 || !strings.Contains(findings[0], "not what was sent: 1,") {
			t.Errorf("%q, %v", findings, err)
		}
	})
}
