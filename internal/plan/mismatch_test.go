package plan

import (
	"testing"

	"tilemark/internal/node"
	"tilemark/internal/record"
)

func TestOnlyAnotherSizeOfMemoryStopsAResumption(t *testing.T) {
	for name, c := range map[string]struct {
		recorded, wanted node.Bytes
		changed          bool
	}{
		"no ceiling":        {0, 0, false},
		"one not enforced":  {0, node.GiB, false},
		"a guest's default": {2 * node.GiB, 0, false},
		"a guest's 2 GB":    {1908 * node.MiB, 2e9, false},
		"raised":            {node.GiB, 2 * node.GiB, true},
		"removed":           {node.GiB, 0, true},
	} {
		if memoryChanged(record.Node{Memory: int64(c.recorded)}, node.Spec{Memory: c.wanted}) != c.changed {
			t.Errorf("%s: changed is not %v", name, c.changed)
		}
	}
}
