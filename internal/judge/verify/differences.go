package verify

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"

	"tilemark/internal/record"
	"tilemark/internal/runfolder"
)

func copyOf(s record.Summary) (again record.Summary, _ error) {
	data, err := json.Marshal(s)
	if err != nil {
		return again, err
	}
	err = json.Unmarshal(data, &again)
	return again, err
}

// mostShown bounds the differences, since one edited record moves many figures.
const mostShown = 12

// differences names each value of summary.json that the records do not give, but for those under the ignored keys.
// Sentences are always left out, since another version may word them otherwise.
func differences(stated, drawn record.Summary, ignored ...string) (sentences []string) {
	a, errA := runfolder.EncodeSummary(stated)
	b, errB := runfolder.EncodeSummary(drawn)
	if errA != nil || errB != nil {
		return []string{"The records give a figure that is no number."}
	}
	walk("", a, b, slices.Concat(prose, ignored), func(path, is, shouldBe string) {
		sentences = append(sentences, fmt.Sprintf("%s: %s is %s, and the records give %s.",
			runfolder.SummaryFile, path[1:], is, shouldBe))
	})
	if len(sentences) > mostShown {
		sentences = append(sentences[:mostShown],
			fmt.Sprintf("There are %d more differences.", len(sentences)-mostShown))
	}
	return sentences
}

var prose = []string{"reasons", "reason", "notes", "sentence", "departures", "differences"}

func walk(path string, a, b json.RawMessage, ignored []string, differs func(path, is, shouldBe string)) {
	var objects [2]map[string]json.RawMessage
	var lists [2][]json.RawMessage
	switch {
	case bytes.Equal(a, b):
	case json.Unmarshal(a, &objects[0]) == nil && json.Unmarshal(b, &objects[1]) == nil:
		var name string
		if json.Unmarshal(objects[1]["name"], &name) == nil && path != "" {
			path += "(" + name + ")"
		}
		keys := slices.AppendSeq(slices.Collect(maps.Keys(objects[0])), maps.Keys(objects[1]))
		for _, key := range slices.Compact(slices.Sorted(slices.Values(keys))) {
			if !slices.Contains(ignored, key) {
				walk(path+"."+key, objects[0][key], objects[1][key], ignored, differs)
			}
		}
	case json.Unmarshal(a, &lists[0]) == nil && json.Unmarshal(b, &lists[1]) == nil && len(lists[0]) == len(lists[1]):
		for i := range lists[0] {
			walk(fmt.Sprintf("%s[%d]", path, i), lists[0][i], lists[1][i], ignored, differs)
		}
	case !near(a, b):
		differs(path, shown(a), shown(b))
	}
}

// near allows for the last digits, in which processors' logarithms differ.
func near(a, b json.RawMessage) bool {
	x, errX := strconv.ParseFloat(string(a), 64)
	y, errY := strconv.ParseFloat(string(b), 64)
	return errX == nil && errY == nil && math.Abs(x-y) <= 1e-12*math.Max(1, math.Abs(y))
}

func shown(value json.RawMessage) string {
	var list []json.RawMessage
	switch {
	case len(value) == 0:
		return "absent"
	case json.Unmarshal(value, &list) == nil:
		return fmt.Sprintf("a list of %d", len(list))
	case value[0] == '{':
		return "present"
	}
	return string(value)
}
