package standby

import (
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"tilemark/internal/record"
	"tilemark/internal/workload"
	"tilemark/internal/workload/kit/serve"
	"tilemark/internal/workload/workloadtest"
)

type defective struct {
	Settings
	site workloadtest.Defective
}

func (d *defective) Serve(site workload.Site) (workload.Server, error) {
	d.site.Application = newApp(site)
	return serve.Web(site, &d.site)
}

func TestEveryHeartbeatMustBeAnsweredInTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := &defective{}
		rig := workloadtest.Deploy(t, d)
		fifth := func(*http.Request) bool { return d.site.Requests.Load() == 5 }
		for want, defect := range map[string]workloadtest.Defect{
			"":                   workloadtest.Delay(fifth, func() time.Duration { return 900 * time.Millisecond }),
			"Heartbeat took 1.1": workloadtest.Delay(fifth, func() time.Duration { return 1100 * time.Millisecond }),
			"1 of 60 failed":     workloadtest.Tamper(fifth, func(*http.Request, []byte) []byte { return []byte("4") }),
		} {
			d.site.Requests.Store(0)
			d.site.Break(defect)
			step := rig.Judge(rig.Drive(1, 5*time.Minute))
			if step.Operations[0].Due != 60 || (step.Verdict == record.Pass) != (want == "") || !strings.Contains(strings.Join(step.Reasons, " "), want) {
				t.Errorf("want %q: %s after %d heartbeats: %q", want, step.Verdict, step.Operations[0].Due, step.Reasons)
			}
		}
	})
}
