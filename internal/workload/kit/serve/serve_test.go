package serve

import (
	"log/slog"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"tilemark/internal/workload"
)

func TestRepeatedFaultsAreAllReportedButSeldomLogged(t *testing.T) {
	var log strings.Builder
	reported := 0
	f := NewFaults(workload.Site{Log: slog.New(slog.NewTextHandler(&log, nil)), Fault: func(error) { reported++ }})
	for range 100_000 {
		f.Report("testing", syscall.EIO)
	}
	if lines := strings.Count(log.String(), "\n"); reported != 100_000 || lines < 10 || lines > 30 {
		t.Errorf("%d were reported, in %d lines", reported, lines)
	}
}

func TestTokensExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		signer := NewTokens()
		token := signer.Issue(3)
		time.Sleep(tokenLife - time.Second)
		if account, valid := signer.Check(token); !valid || account != 3 {
			t.Errorf("just before its expiry: account %d, valid %v", account, valid)
		}
		time.Sleep(time.Second)
		if _, valid := signer.Check(token); valid {
			t.Error("valid at its expiry")
		}
	})
}
