package full

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"tilemark/internal/record"
	"tilemark/internal/support/service"
	"tilemark/internal/workload/mail/app"
	"tilemark/internal/workload/mail/wire"
)

func TestTheAuditOfMaildirs(t *testing.T) {
	const serial, to = wire.Serial(7), wire.Account(3)
	sent := fmt.Sprintf("Subject: x\r\nMessage-ID: %s\r\n\r\nbody\r\n", serial.MessageID())
	stored := "Received: by the server\r\n" + sent
	mail := accepted{map[wire.Serial]wire.Fingerprint{serial: wire.FingerprintOf([]byte(sent))}, map[wire.Account][]wire.Serial{to: {serial}}}
	m := &maildirs{dir: t.TempDir(), stock: app.StockOf(1, record.Quick), owner: service.Owner{UID: os.Getuid(), GID: os.Getgid()}}
	for name, c := range map[string]struct {
		files   map[string]string
		link    string
		finding string
		lost    int
	}{
		"delivered":            {files: map[string]string{"new/a": stored}},
		"deleted by its user":  {files: map[string]string{expunged + "/cur/a": stored}},
		"moved as it expired":  {files: map[string]string{archive + "/cur/a": stored}, link: expunged + "/cur/a"},
		"never delivered":      {finding: "did not reach a recipient: 1,", lost: 1},
		"left half written":    {files: map[string]string{"tmp/a": stored}, finding: "did not reach a recipient: 1,", lost: 1},
		"cut short":            {files: map[string]string{"cur/a": stored[:len(stored)-1]}, finding: "not what was sent: 1,", lost: 1},
		"changed":              {files: map[string]string{"cur/a": strings.Replace(stored, "body", "Body", 1)}, finding: "not what was sent: 1,", lost: 1},
		"twice, one then gone": {files: map[string]string{"cur/a": stored, expunged + "/cur/b": stored}, finding: "more than once: 1,"},
	} {
		err := m.fill(t.Context(), 20)
		for file, text := range c.files {
			if err == nil {
				err = os.WriteFile(filepath.Join(m.of(to), file), []byte(text), 0o600)
			}
			if err == nil && c.link != "" {
				err = os.Link(filepath.Join(m.of(to), file), filepath.Join(m.of(to), c.link))
			}
		}
		if err != nil {
			t.Fatal(err)
		}
		lost := 0
		findings, err := m.audit(t.Context(), mail, func() { lost++ })
		if said := strings.Join(findings, " "); err != nil || lost != c.lost || (said == "") != (c.finding == "") || !strings.Contains(said, c.finding) {
			t.Errorf("%s: %d lost, %q, %v", name, lost, findings, err)
		}
	}
}

func TestAQueueIsAwaitedOnlyWhileItShrinks(t *testing.T) {
	for _, stuck := range []int{0, 2} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			left, err := drain(t.Context(), func() (int, error) { return max(stuck, 5-int(time.Since(began)/(50*time.Second))), nil })
			if want := map[int]time.Duration{0: 250 * time.Second, 2: 150*time.Second + stalled}[stuck]; err != nil || left != stuck || time.Since(began) != want {
				t.Errorf("%d were left after %v: %v", left, time.Since(began), err)
			}
		})
	}
}
