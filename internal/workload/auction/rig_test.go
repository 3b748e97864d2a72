package auction_test

import (
	"testing"
	"time"

	"tilemark/internal/record"
	"tilemark/internal/workload"
	"tilemark/internal/workload/auction"
	"tilemark/internal/workload/auction/app"
	"tilemark/internal/workload/kit/serve"
	"tilemark/internal/workload/workloadtest"
)

// rig is the real application, which can be given a defect, and its users.
type rig struct {
	auction.Settings
	*workloadtest.Rig
	site workloadtest.Defective
}

func newRig(t *testing.T) *rig {
	r := &rig{}
	r.Rig = workloadtest.Deploy(t, r)
	return r
}

func (r *rig) Serve(site workload.Site) (_ workload.Server, err error) {
	if r.site.Application, err = app.Open(site); err != nil {
		return nil, err
	}
	return serve.Web(site, &r.site)
}

func (r *rig) step(users int, window time.Duration, d workloadtest.Defect) record.Step {
	r.site.Break(d)
	return r.Judge(r.Drive(users, window))
}
