package report

import (
	"testing"

	"tilemark/internal/record"
)

func TestTheRangeIsAtTheTopOfEveryReport(t *testing.T) {
	s := newSynthetic(t)
	s.step(record.Confirm, 8060, 20)
	s.found(1, 0, false)
	wantNone(t, render(t, s.read(), Text), "Another run")

	s.summary.Metrics[0].Range = record.Between(7340, 8790)
	s.summary.Search.Variation, s.summary.Search.Readings = new(0.09), 4
	run := s.read()
	const sentence = "Another run here would probably find about 8,100 users (7,300 to 8,800); this machine"
	wantAll(t, render(t, run, Text), "maximum 8,060 users\n"+sentence)
	wantAll(t, render(t, run, HTML), "</h1>\n<p class=\"range\">"+sentence, "varied by 9%.")
	wantAll(t, render(t, run, CSV), ",value_low,value_high,", ",7340,8790,")
	wantAll(t, render(t, run, JSON), `"low": 7340`, `"high": 8790`, `"variation": 0.09`)
}

func TestTheSentenceOnTheRange(t *testing.T) {
	metric := func(name string, unit record.Unit, value, low, high float64) record.Metric {
		return record.Metric{Name: name, Unit: unit, Value: value, Range: record.Between(low, high)}
	}
	varied := func(fraction float64) *record.Search { return &record.Search{Variation: &fraction} }
	users := []record.Metric{metric("max_users", "users", 1040, 995, 1090)}
	for want, s := range map[string]record.Summary{
		"about 1,040 users (1,000 to 1,090); the steps do not show how steady this machine is, so runs may differ by more.": {
			Metrics: users, Search: &record.Search{},
		},
		"about 1,040 users (1,000 to 1,090); this machine's speed varied by 12% within a search.": {
			Metrics: users, Repeats: []record.Repeat{{Search: varied(0.12)}, {Search: varied(0.03)}},
		},
		"about 1,040 users (1,000 to 1,090); its steps showed no change in this machine's speed.": {
			Metrics: users, Search: &record.Search{Variation: new(0.0), Readings: 4},
		},
		"about 12.4 tiles (10.2 to 15), with an app score of 10.10 to 14.85; this machine's speed varied by 7%, on few readings.": {
			Metrics: []record.Metric{metric("max_tiles", "tiles", 12.4, 10.2, 15), metric(record.AppScore, "tiles", 12.3, 10.1, 14.85)},
			Search:  varied(0.07),
		},
	} {
		if got := rangeSentence(s); got != "Another run here would probably find "+want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
