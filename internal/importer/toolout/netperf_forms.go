package toolout

import (
	"regexp"
	"slices"
	"strings"
)

var (
	// netperfUnitRow is the last row of a classic table's header.
	netperfUnitRow = regexp.MustCompile(`(?m)^ *bytes +[bB]ytes +(?:bytes +){0,2}secs\.? +(# +# +)?(per sec|\S+? */s)`)
	netperfPair    = regexp.MustCompile(`^([A-Z][A-Z\d_]*)=(.*)$`)
	// netperfWhole matches what shows by itself that it was not cut: a rate has two decimals.
	netperfWhole = regexp.MustCompile(`^\d+\.\d\d$|/s$`)
	// netperfKeys gives the key of -k for each column of -o that is used.
	netperfKeys = map[string]string{
		"Throughput": "THROUGHPUT", "Throughput Units": "THROUGHPUT_UNITS",
		"Transaction Rate Tran/s": "TRANSACTION_RATE",
		"Local Send Throughput":   "LOCAL_SEND_THROUGHPUT", "Mean Latency Microseconds": "MEAN_LATENCY",
		"50th Percentile Latency Microseconds": "P50_LATENCY", "90th Percentile Latency Microseconds": "P90_LATENCY",
		"99th Percentile Latency Microseconds": "P99_LATENCY", "Protocol": "PROTOCOL", "Direction": "DIRECTION",
		"Local Send Size": "LOCAL_SEND_SIZE", "Request Size Bytes": "REQUEST_SIZE",
		"Response Size Bytes": "RESPONSE_SIZE",
	}
)

// netperfResults reads what stands between two banners.
func netperfResults(body string) (results []netperfResult, err error) {
	var lines []string
	for line := range strings.Lines(body) {
		line = strings.TrimSpace(line)
		if line != "" {
			lines = append(lines, line)
		}
	}
	// Only the very last value can have been cut, and only if no space follows it.
	open := strings.TrimRight(body, " \t\n") == body
	var pairs netperfResult
	for i, line := range lines {
		var result netperfResult
		rows, cells, last := lines[i+1:], strings.Split(line, ","), i == len(lines)-1
		switch pair := netperfPair.FindStringSubmatch(line); {
		case pair != nil:
			if _, again := pairs[pair[1]]; again || pairs == nil {
				pairs = netperfResult{}
				result = pairs
			}
			pairs[pair[1]] = pair[2]
			if last && open && !netperfWhole.MatchString(pair[2]) {
				err = netperfCut(line)
			}
		case netperfUnitRow.MatchString(line):
			result, err = netperfTable(line, rows, open)
		case slices.ContainsFunc(cells, func(cell string) bool { return netperfKeys[cell] != "" }):
			result, err = netperfCSV(cells, rows, open)
		case last && open && pairs != nil:
			err = netperfCut(line)
		}
		if err != nil {
			return nil, err
		}
		if result != nil {
			results = append(results, result)
		}
	}
	return results, nil
}

func netperfCut(line string) error {
	return truncated("the last line, %s, has no line end, so its last value may not be whole", quote(line))
}

func netperfCSV(header, rows []string, open bool) (netperfResult, error) {
	if len(rows) == 0 {
		return nil, truncated("netperf's header has no values below it")
	}
	cells := strings.Split(rows[0], ",")
	if len(cells) != len(header) {
		return nil, truncated("netperf's row has %d values, and its header names %d", len(cells), len(header))
	}
	end := len(cells) - 1
	if open && len(rows) == 1 && netperfKeys[header[end]] != "" && !netperfWhole.MatchString(cells[end]) {
		return nil, netperfCut(rows[0])
	}
	result := netperfResult{}
	for i, column := range header {
		if key := netperfKeys[column]; key != "" {
			result[key] = cells[i]
		}
	}
	return result, nil
}

// netperfTable reads a classic table, whose columns are fixed for each kind of test. Those of CPU use follow the rate.
func netperfTable(header string, rows []string, open bool) (netperfResult, error) {
	match := netperfUnitRow.FindStringSubmatch(header)
	result := netperfResult{"THROUGHPUT_UNITS": strings.ReplaceAll(match[2], " ", "")}
	sizes, _, _ := strings.Cut(header, "secs")
	var layout [][]string
	switch {
	case match[1] != "": // UDP: the sender's row, then the receiver's
		layout = [][]string{{"", "LOCAL_SEND_SIZE", "", "", "", "LOCAL_SEND_THROUGHPUT"}, {"", "", "", "THROUGHPUT"}}
	case strings.Count(strings.ToLower(sizes), "bytes") == 4: // the second row has the server's socket sizes
		layout = [][]string{{"", "", "REQUEST_SIZE", "RESPONSE_SIZE", "", "THROUGHPUT"}, {"", ""}}
	default:
		layout = [][]string{{"", "", "LOCAL_SEND_SIZE", "", "THROUGHPUT"}}
	}
	if match[2] == "per sec" {
		result["THROUGHPUT_UNITS"] = netperfTransactions
	}
	for i, keys := range layout {
		if i >= len(rows) {
			return nil, truncated("netperf's table lacks a row")
		}
		fields := strings.Fields(rows[i])
		if _, ok := numbers(fields, len(keys)); !ok {
			return nil, truncated("netperf's row %s should start with %d numbers", quote(rows[i]), len(keys))
		}
		for j, key := range keys {
			last := i == len(rows)-1 && j == len(fields)-1
			if key == "THROUGHPUT" && open && last && !netperfWhole.MatchString(fields[j]) {
				return nil, netperfCut(rows[i])
			}
			result[key] = fields[j]
		}
	}
	return result, nil
}
