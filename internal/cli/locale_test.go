package cli_test

import (
	"path/filepath"
	"regexp"
	"testing"
	"time"
)

// The zone is 45 minutes off the hour. Turkish has a decimal comma, and an i whose capital is not I.
func TestTheLocaleAndTimeZoneChangeNothing(t *testing.T) {
	t.Parallel()
	const zone = "Asia/Kathmandu"
	if _, err := time.LoadLocation(zone); err != nil {
		t.Skip(err)
	}
	abroad, plain := []string{"TZ=" + zone, "LC_ALL=tr_TR.ISO-8859-9"}, []string{"TZ=UTC", "LC_ALL=C"}
	d := newDesk(t)
	d.service(answer, "operations: [{name: home, limit: {p50: 2.5s}}]", "profile: QUICK\nload: {rate: 20}\ntiming: {ramp: 0s, warmup: 0s, measure: 1s}")
	d.env = abroad
	d.start(runService...).end(0)
	d.summary()
	for _, name := range []string{"summary.json", "steps/001/account.json"} {
		times := regexp.MustCompile(`"\d{4}-\d\d-\d\dT[\d:.]+(.)`).FindAllStringSubmatch(d.read(filepath.Join("out", name)), -1)
		if len(times) == 0 {
			t.Errorf("%s has no time", name)
		}
		for _, found := range times {
			if found[1] != "Z" {
				t.Errorf("%s has a local time: %s", name, found[0])
			}
		}
	}
	for _, format := range []string{"text", "html", "json", "csv", "junit", "benchfmt"} {
		report := func(env []string) string {
			d.env = env
			return d.start("report", "out", "--format", format).end(0).stdout.String()
		}
		if there, here := report(abroad), report(plain); there != here {
			t.Errorf("the %s report is\n%s\nand not\n%s", format, there, here)
		}
	}
}
