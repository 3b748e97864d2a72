package toolout

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

var decimal = regexp.MustCompile(`(?i)^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$`)

// prefixPowers gives the power of 1,000 or 1,024 for which a unit's prefix stands.
var prefixPowers = map[string]float64{"K": 1, "M": 2, "G": 3, "T": 4}

// number reads what printf writes for a float, which includes inf and nan.
func number(s string) (value float64, ok bool) {
	switch strings.ToLower(strings.TrimPrefix(s, "-")) {
	case "inf":
		return math.Inf(1), true
	case "nan":
		return math.NaN(), true
	}
	value, err := strconv.ParseFloat(s, 64)
	return value, err == nil && decimal.MatchString(s)
}

// numbers reads the first n fields.
func numbers(fields []string, n int) (values []float64, ok bool) {
	if len(fields) < n {
		return nil, false
	}
	values = make([]float64, n)
	for i := range values {
		values[i], ok = number(fields[i])
		if !ok {
			return nil, false
		}
	}
	return values, true
}

// capture returns the first group of the first match, or "".
func capture(pattern *regexp.Regexp, text string) string {
	if match := pattern.FindStringSubmatch(text); match != nil {
		return strings.TrimSpace(match[1])
	}
	return ""
}

// printable keeps a file's control characters from reaching a terminal.
func printable(s string) string {
	return strings.TrimSpace(strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, s))
}

// quote makes a file's own words fit for a message.
func quote(s string) string {
	const longest = 200
	words := []rune(strings.Join(strings.Fields(s), " "))
	if len(words) > longest {
		words = append(words[:longest], '…')
	}
	return strconv.Quote(string(words))
}

func lastLines(text string) string {
	const most = 5
	var last []string
	for _, line := range slices.Backward(strings.Split(text, "\n")) {
		if strings.Trim(line, " \t-=#") == "" {
			continue
		}
		last = slices.Insert(last, 0, quote(line))
		if len(last) == most {
			break
		}
	}
	if len(last) == 0 {
		return quote(text)
	}
	return strings.Join(last, ", ")
}
