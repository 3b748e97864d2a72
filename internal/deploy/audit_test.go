package deploy

import (
	"errors"
	"slices"
	"testing"

	"tilemark/internal/record"
)

func TestADeathExplainsOnlyTheOtherServersRefusals(t *testing.T) {
	s := &server{Member: &Member{}}
	death := auditOutcome{server: s, death: "db died"}
	refusal := auditOutcome{server: s, refusal: errors.New("no database")}
	ledger := auditOutcome{server: s, ledger: errors.New("while auditing, no ledger")}
	for name, c := range map[string]struct {
		outcomes []auditOutcome
		doubts   []string
	}{
		"a refusal alone":           {[]auditOutcome{refusal}, []string{"No database"}},
		"a refusal, and a death":    {[]auditOutcome{refusal, death}, nil},
		"a lost ledger and a death": {[]auditOutcome{ledger, death}, []string{"While auditing, no ledger"}},
	} {
		account := record.Account{Audits: make([]record.Audit, 1)}
		fatal := addAudits(&account, c.outcomes)
		if !slices.Equal(account.InvalidReasons, c.doubts) || len(fatal) != len(c.outcomes) {
			t.Errorf("%s: doubts %q, faults %q", name, account.InvalidReasons, fatal)
		}
	}
}

func TestANodeThatOthersEndedIsNoMiss(t *testing.T) {
	s := &server{Member: &Member{}}
	evicted := auditOutcome{server: s, death: "db was evicted", interrupted: true}
	bereft := auditOutcome{server: s, leads: true}
	bereft.Lost = 3
	account := record.Account{Audits: make([]record.Audit, 1)}
	fatal := addAudits(&account, []auditOutcome{evicted, bereft})
	if len(account.NodeFailures) > 0 || account.Audits[0].Lost != nil || len(account.InvalidReasons) != 1 || len(fatal) != 1 {
		t.Errorf("the account is %+v, and the faults are %q", account, fatal)
	}
}
