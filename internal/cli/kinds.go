package cli

import (
	"tilemark/internal/harness"
	"tilemark/internal/platform"
	"tilemark/internal/platform/local"
	"tilemark/internal/workload"
	"tilemark/internal/workload/auction"
	"tilemark/internal/workload/http"
)

// kinds is the one place that ties the names in studies to their implementations.
var kinds = harness.Kinds{
	Workloads: []workload.Kind{
		auction.Kind(),
		http.Kind(),
	},
	Platforms: []platform.Kind{
		local.Kind(),
	},
}
