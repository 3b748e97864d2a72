// Package phrase puts figures and foreign text into words for people, so that
// the live display and the reports say the same thing in the same way.
package phrase

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/charmbracelet/x/ansi"
	"github.com/dustin/go-humanize"

	"tilemark/internal/record"
)

// Line makes text from elsewhere safe to show on one line. It drops escape
// sequences and the characters that control a terminal or the direction of text.
func Line(text string) string {
	return strings.TrimSpace(printable(text))
}

// Lines is like Line, but keeps line breaks and indentation.
func Lines(text string) []string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	for i, line := range lines {
		lines[i] = strings.TrimRight(printable(strings.ReplaceAll(line, "\t", "    ")), " ")
	}
	return lines
}

func printable(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case unicode.IsControl(r), unicode.Is(unicode.Bidi_Control, r):
			return -1
		}
		return r
	}, ansi.Strip(strings.ToValidUTF8(text, "\uFFFD")))
}

// Number gives three significant digits, or the whole number if that has more: "0.42", "99.9", "2,719".
func Number(value float64) string {
	if math.Abs(value) >= 99.95 {
		return humanize.Commaf(math.Round(value))
	}
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'e', 2, 64), 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

// Throughput reads like "2,719 ops/s".
func Throughput(perSecond float64) string {
	return Number(perSecond) + " " + string(record.OpsPerSecond)
}

// Percent gives a fraction in whole per cent. It shows neither a little as 0%, nor a near miss as 100%.
func Percent(fraction float64) string {
	percent := math.Round(fraction * 100)
	switch {
	case percent == 0 && fraction > 0:
		return "<1%"
	case percent == 100 && fraction > 1:
		percent = 101
	}
	return humanize.Commaf(percent) + "%"
}

// Duration gives at most two units: "45 s", "2 min 5 s", "1 h 10 min".
func Duration(d time.Duration) string {
	pair := func(large int, largeUnit string, small int, smallUnit string) string {
		if small == 0 {
			return fmt.Sprintf("%d %s", large, largeUnit)
		}
		return fmt.Sprintf("%d %s %d %s", large, largeUnit, small, smallUnit)
	}
	seconds := int(d.Round(time.Second).Seconds())
	switch {
	case d < 10*time.Second:
		return Number(d.Round(100*time.Millisecond).Seconds()) + " s"
	case seconds < 60:
		return fmt.Sprintf("%d s", seconds)
	case seconds < 3600:
		return pair(seconds/60, "min", seconds%60, "s")
	}
	minutes := int(d.Round(time.Minute).Minutes())
	return pair(minutes/60, "h", minutes%60, "min")
}

// Names returns a function that names an operation, with its instance if these operations come from several.
func Names(operations []record.Operation) func(instance, operation string) string {
	several := false
	for _, op := range operations {
		several = several || op.Instance != operations[0].Instance
	}
	return func(instance, operation string) string {
		if several && instance != "" {
			return Line(instance) + "/" + Line(operation)
		}
		return Line(operation)
	}
}

// Nearest describes the operation nearest its limit, like "JoinAuction p99 1.2 s of 4 s".
func Nearest(operations []record.Operation) (text string, pressure float64, found bool) {
	op, limit, found := record.Nearest(operations)
	if !found {
		return "", 0, false
	}
	pressure, _ = limit.Pressure()
	name := Names(operations)(op.Instance, op.Name)
	return fmt.Sprintf("%s %v %v of %v", name, limit.Percentile, *limit.Measured, limit.Limit), pressure, true
}

// StepThroughput returns the throughput to quote for a whole step: its metric,
// or else the sum of its instances' metrics.
func StepThroughput(step record.Step) (perSecond float64, found bool) {
	for _, m := range step.Metrics {
		if m.Name != record.Throughput || m.Of.Operation != "" {
			continue
		}
		if m.Of.Instance == "" {
			return m.Value, true
		}
		perSecond += m.Value
		found = true
	}
	return perSecond, found
}
