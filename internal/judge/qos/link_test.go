package qos_test

import (
	"strings"
	"testing"
	"time"

	"tilemark/internal/judge/qos"
	"tilemark/internal/record"
)

func TestAMissBehindTheDriversFullLinkIsInvalid(t *testing.T) {
	link := func(host string, busy float64) func(*sample) {
		return func(s *sample) {
			s.Usage = []record.Usage{{Node: "driver", Driver: true, Host: "client"}, {Node: "app", Host: "server"}}
			s.Counted = []record.Counters{
				{Kind: record.OfHost, Name: host, Values: map[record.Counter]float64{record.LinkBusy: busy}},
			}
		}
	}
	together := func(s *sample) { s.Usage[1].Host = "client" }
	slow := func() *sample { return healthy(5000).slow(500, time.Minute) }
	for name, c := range map[string]struct {
		step *sample
		want record.Verdict
	}{
		"the drivers' link":      {slow().with(link("client", 0.94)), record.Invalid},
		"a link with room":       {slow().with(link("client", 0.6)), record.Fail},
		"the platform's link":    {slow().with(link("server", 0.94)), record.Fail},
		"a host that has both":   {slow().with(link("client", 0.94)).with(together), record.Fail},
		"the target's own 500s":  {healthy(5000).failing(500, record.BadStatus).with(link("client", 0.94)), record.Fail},
		"a load that it carried": {healthy(5000).with(link("client", 0.94)), record.Pass},
	} {
		got := qos.Judge(c.step.Evidence)
		blamed := strings.Contains(strings.Join(got.Reasons, " "), "host client carried 94%")
		if got.Verdict != c.want || blamed != (c.want == record.Invalid) {
			t.Errorf("%s: %s, %q", name, got.Verdict, got.Reasons)
		}
	}
}
