package study

import (
	"cmp"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"tilemark/internal/record"
)

// Limits are latency limits in order of percentile, written as {p99: 250ms, p99.9: 1s}.
type Limits []record.Limit

var (
	percentileKey = regexp.MustCompile(`^[pP](\d{1,2}(\.\d{1,6})?)$`)
	someDigits    = regexp.MustCompile(`\d+`)
)

// DecodeStudy implements Decoder.
func (l *Limits) DecodeStudy(s Section) {
	if s.is(scalar) {
		s.failf("%s must name a percentile, such as {p99: 250ms}", s)
	}
	if !s.expectKeys() {
		return
	}
	var limits Limits
	for _, e := range s.entries() {
		percentile, ok := parsePercentile(e.key)
		if !ok {
			s.doc.note(findingf(e.at, "unknown key %q in %s%s", e.key, s, suggestPercentile(e.key)))
			continue
		}
		if slices.ContainsFunc(limits, func(l record.Limit) bool { return l.Percentile == percentile }) {
			s.doc.note(findingf(e.at, "%s is repeated in %s", percentile, s))
			continue
		}
		limit := record.Limit{Percentile: percentile}
		s.entry(e, e.key).decode(reflect.ValueOf(&limit.Within).Elem(), rules{min: "1us", max: "24h"})
		limits = append(limits, limit)
	}
	slices.SortFunc(limits, func(a, b record.Limit) int { return cmp.Compare(a.Percentile, b.Percentile) })
	*l = limits
}

func parsePercentile(key string) (record.Percentile, bool) {
	if !percentileKey.MatchString(key) {
		return 0, false
	}
	rank, err := strconv.ParseFloat(key[1:], 64)
	return record.Percentile(rank), err == nil && rank > 0
}

// suggestPercentile reads "p999ms", "99.9th" and the like by their digits.
func suggestPercentile(key string) string {
	digits := strings.Join(someDigits.FindAllString(key, -1), "")
	if len(digits) > 2 && digits != "100" {
		digits = digits[:2] + "." + digits[2:]
	}
	if percentile, ok := parsePercentile("p" + digits); ok {
		return didYouMean(percentile.String())
	}
	return "; name a percentile below 100, such as p50, p99 or p99.9"
}
