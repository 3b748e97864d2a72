package harness

import (
	"os"
	"strings"
	"testing"
	"time"

	"tilemark/internal/power"
	"tilemark/internal/record"
	"tilemark/internal/study"
	"tilemark/internal/workload"
)

// meteredPlan is of a service of the user's own, with one meter. It has no platform, and contacts nothing.
func meteredPlan(t *testing.T, meter, more string, elsewhere bool) *Plan {
	t.Helper()
	text := "workload: {kind: none}\nload: {users: 1}\npower: {meters: [" + meter + "]}\n" + more
	document, err := study.Read(study.Source{Name: "s.yaml", Text: []byte(text)}, study.Options{})
	if err != nil {
		t.Fatal(err)
	}
	service := &unit{description: workload.Description{Elsewhere: elsewhere}}
	return &Plan{Study: document.Study, power: power.Decode(document.Study.Power), units: []*unit{service}}
}

func TestThisMachinesWattsDoNotPassForAnothers(t *testing.T) {
	here, err := os.Hostname()
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		meter, host string
		elsewhere   bool
		key         string
	}{
		{"{kind: rapl}", here, false, ""},
		{"{kind: ipmi}", here, false, ""},
		{"{kind: rapl}", here, true, `"host: localhost"`},
		{"{kind: ipmi}", here, true, `"host: localhost"`},
		{"{kind: rapl, host: localhost}", here, true, ""},
		{"{kind: ipmi, host: web}", here, true, `"url"`},
		{"{kind: ipmi}", "another-" + here, false, `"url"`},
		{"{kind: ipmi, url: bmc.example}", "another-" + here, true, ""},
	} {
		_, _, err := meteredPlan(t, c.meter, "", c.elsewhere).placeMeters([]record.Host{{Name: c.host}})
		if (err == nil) != (c.key == "") || err != nil && !strings.Contains(err.Error(), c.key) {
			t.Errorf("%+v gave %v", c, err)
		}
	}
}

func TestTheWarmUpWaitsForABMC(t *testing.T) {
	const bmc = "{kind: redfish, url: bmc.example}"
	for _, c := range []struct {
		meter, more string
		want        time.Duration
	}{
		{bmc, "", 20 * time.Second},
		{"{kind: ipmi}", "profile: standard", 20 * time.Second},
		{bmc, "timing: {measure: 1m}", 20 * time.Second},
		{bmc, "timing: {warmup: 2s}", 2 * time.Second},
		{"{kind: rapl}", "", 3 * time.Second},
	} {
		p := meteredPlan(t, c.meter, c.more, false)
		p.waitForMeters()
		if got := p.Study.Timing.Warmup; got != c.want {
			t.Errorf("%+v has a warm-up of %v", c, got)
		}
	}
}
