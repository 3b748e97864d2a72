package run_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"tilemark/internal/platform"
	"tilemark/internal/platform/fake"
)

func TestASecretAtTheStartOfAnErrorIsRedacted(t *testing.T) {
	const secret = "hunter2.example"
	exhausted := platform.Exhausted(platform.Addresses, errors.New(secret+" has no address left"))
	for name, c := range map[string]struct {
		call string
		sets []string
	}{
		"in a ceiling":       {"create auction-2", nil},
		"in a power blocker": {"describe", []string{metered}},
	} {
		inSimulatedTime(t, name, func(t *testing.T) {
			sets := slices.Concat(c.sets, []string{"name=${HOST}", "load={find: tiles, to: 2}", "infra.skip=true", briefFind})
			b := newBench(t, &fake.Platform{}, "tiles", sets...)
			b.env = map[string]string{"HOST": secret}
			b.platform.Before = func(call string) error {
				if strings.HasPrefix(call, c.call) {
					return exhausted
				}
				return nil
			}
			summary, err := b.run(t.Context())
			said := fmt.Sprint(summary.Reasons, b.display, b.runner(t.Context()).Redact(fmt.Sprint(err)))
			if strings.Contains(said, secret[1:]) || !strings.Contains(said, "${HOST} has no address left") {
				t.Errorf("it said: %s", said)
			}
		})
	}
}
