package toolout

import (
	"regexp"
	"slices"
	"strings"
)

var word = regexp.MustCompile(`\S+`)

// netperfColumns reads the tables of -O, which are also those of an omni test without a selector.
// In each, up to four rows of headings stand above one row of values, and every column is aligned on its left.
func netperfColumns(body string) (results []netperfResult, _ error) {
	const headingRows = 4
	var headings []string
	for line := range strings.Lines(body) {
		fields := strings.Fields(line)
		if len(fields) == 0 || strings.HasPrefix(line, "!!!") {
			continue
		}
		if !slices.ContainsFunc(fields, decimal.MatchString) {
			headings = append(headings, line)
			continue
		}
		if headings != nil && !strings.HasSuffix(line, "\n") && !strings.HasSuffix(line, " ") {
			return nil, netperfCut(line)
		}
		names := columnNames(headings[max(0, len(headings)-headingRows):])
		headings = nil
		for _, at := range word.FindAllStringIndex(line, -1) {
			key := netperfKeys[names[at[0]]]
			if key == "" {
				continue
			}
			// One test may print several tables, so only a column that comes again starts another result.
			if len(results) == 0 || results[len(results)-1][key] != "" {
				results = append(results, netperfResult{})
			}
			results[len(results)-1][key] = line[at[0]:at[1]]
		}
	}
	return results, nil
}

// columnNames joins the words of the headings that start at the same offset.
func columnNames(headings []string) map[int]string {
	names := map[int]string{}
	for _, row := range headings {
		for _, at := range word.FindAllStringIndex(row, -1) {
			names[at[0]] = strings.TrimSpace(names[at[0]] + " " + row[at[0]:at[1]])
		}
	}
	return names
}
