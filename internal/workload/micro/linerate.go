package micro

import (
	"regexp"
	"strconv"
	"strings"

	"tilemark/internal/record"
	"tilemark/internal/study"
)

// LineRate is the most that the servers' link can carry, in bits a second. It is 0 if the study does not say.
type LineRate float64

var lineRateForm = regexp.MustCompile(`^(\d+(?:\.\d+)?) ?([mMgGtT])(?i:bit(?:/s)?|(?-i:b)(?:/s|ps|e)?)$`)

// DecodeStudy implements study.Decoder.
func (r *LineRate) DecodeStudy(s study.Section) {
	var text string
	s.Decode(&text)
	if match := lineRateForm.FindStringSubmatch(strings.TrimSpace(text)); match != nil {
		amount, _ := strconv.ParseFloat(match[1], 64) // it is digits
		*r = LineRate(amount * map[string]float64{"m": 1e6, "g": 1e9, "t": 1e12}[strings.ToLower(match[2])])
	}
	if *r < 1e6 || *r > 1e15 {
		s.Faultf("%s must be bits a second, such as 10Gbit or 100Mbit", s)
	}
}

// addShare adds the bandwidth's share of the line rate, if both are known.
func (r LineRate) addShare(metrics []record.Metric) []record.Metric {
	for _, m := range metrics {
		if m.Name == record.Bandwidth && r > 0 {
			share := 8 * m.Value / float64(r)
			return append(metrics, record.NewMetric(record.LineRateShare, m.Of, record.Ratio, record.Higher, share))
		}
	}
	return metrics
}
