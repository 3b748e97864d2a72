package platform_test

import (
	"errors"
	"fmt"
	"testing"

	"tilemark/internal/platform"
)

func TestASearchGoesOnOnlyIfALimitIsAllThatWentWrong(t *testing.T) {
	limit, other := platform.Exhausted(platform.Disk, errors.New("full")), errors.New("a node died")
	for name, c := range map[string]struct {
		err  error
		only bool
	}{
		"wrapped":           {errors.Join(fmt.Errorf("creating: %w", limit), nil), true},
		"in two lanes":      {errors.Join(limit, platform.Refused(limit)), true},
		"beside a death":    {errors.Join(limit, other), false},
		"a refusal alone":   {platform.Refused(other), false},
		"nothing was wrong": {nil, false},
	} {
		if got := platform.OnlyLimit(c.err); (got != nil) != c.only {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
