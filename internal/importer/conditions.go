package importer

import (
	"slices"
	"strings"

	"tilemark/internal/importer/toolout"
	"tilemark/internal/record"
)

// test is a subject of one tool, whose figures several files may give.
type test struct {
	tool toolout.Tool
	of   record.Subject
}

func (f File) test(of record.Subject) test {
	return test{f.Tool, record.Subject{Instance: of.Instance, Operation: of.Operation}}
}

// nameApart returns a test's instance, followed by the values that this file has for some conditions.
func (f File) nameApart(t test, keys []string) string {
	words := []string{t.of.Instance}
	for _, key := range keys {
		if value := f.Conditions[t.of][key]; value != "" {
			words = append(words, key+"="+value)
		}
	}
	return strings.TrimSpace(strings.Join(words, " "))
}

// differingConditions returns, for each test, the conditions on which its files disagree, in order of name.
func differingConditions(files []File) map[test][]string {
	type condition struct {
		test
		key string
	}
	values := map[condition][]string{}
	filesOf := map[test]int{}
	for _, file := range files {
		for of, conditions := range file.Conditions {
			t := file.test(of)
			filesOf[t]++
			for key, value := range conditions {
				values[condition{t, key}] = append(values[condition{t, key}], value)
			}
		}
	}
	differing := map[test][]string{}
	for c, given := range values {
		// An option that fio's report lacks had its default. Other tools' forms lack what they do not record.
		defaulted := c.tool == toolout.Fio && len(given) < filesOf[c.test]
		if defaulted || len(slices.Compact(given)) > 1 {
			differing[c.test] = append(differing[c.test], c.key)
		}
	}
	for _, keys := range differing {
		slices.Sort(keys)
	}
	return differing
}
