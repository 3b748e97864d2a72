package cli

import (
	"tilemark/internal/harness"
	"tilemark/internal/platform"
	"tilemark/internal/platform/local"
	"tilemark/internal/workload"
	"tilemark/internal/workload/auction"
)

// kinds is the one place that ties the names in studies to their implementations.
var kinds = harness.Kinds{
	Workloads: []workload.Kind{
		auction.Kind(),
	},
	Platforms: []platform.Kind{
		local.Kind(),
	},
}
