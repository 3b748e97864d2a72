package social_test

import (
	"testing"

	"tilemark/internal/workload"
	"tilemark/internal/workload/kit/serve"
	"tilemark/internal/workload/social"
	"tilemark/internal/workload/social/app"
	"tilemark/internal/workload/workloadtest"
)

// rig is the real application, which can be given a defect, and its users.
type rig struct {
	social.Settings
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
