package toolout

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// iometerMark captures the separator. A spreadsheet may have changed it, added quotes, and dropped the apostrophes.
var iometerMark = regexp.MustCompile(`Target Type"?([,;\t])"?Target Name|Test Type"?([,;\t])"?Test Description`)

var iometerStamp = regexp.MustCompile(`(?i)^'?time ?stamp$`)

// iometerSections are the titles of the sections that need no special handling as they start.
var iometerSections = []string{
	"Version", "Time Stamp", "Access specification name", "size", "End access specifications", "Results",
}

// iometerReader goes through the rows. Each section follows a row that names it.
type iometerReader struct {
	reading
	separator   string
	section     string
	description string
	// specs holds the lines of each access specification, and spec names the one being read.
	specs map[string]string
	spec  string
	// table is the block of results being read.
	table      *iometerTable
	finished   int
	unfinished int
}

func readIometer(text string) (Output, error) {
	match := iometerMark.FindStringSubmatch(text)
	if match == nil {
		return Output{}, errNoResult
	}
	r := iometerReader{separator: match[1] + match[2], specs: map[string]string{}}
	for line := range strings.Lines(text) {
		if cells := r.cells(line); len(cells) > 0 {
			if err := r.readRow(cells); err != nil {
				return Output{}, err
			}
		}
	}
	if r.finished == 0 {
		return Output{}, truncated("no block of Iometer's results reaches its closing time stamp")
	}
	r.abandonTable()
	r.noteUnfinished(r.unfinished)
	return r.output()
}

// cells reads one line alone, since Iometer quotes nothing and a stray quote must not swallow rows.
// It drops a spreadsheet's padding.
func (r *iometerReader) cells(line string) []string {
	reader := csv.NewReader(strings.NewReader(line))
	reader.Comma = rune(r.separator[0])
	cells, err := reader.Read()
	if err != nil {
		cells = strings.Split(strings.TrimSuffix(line, "\n"), r.separator)
	}
	for len(cells) > 0 && strings.TrimSpace(cells[len(cells)-1]) == "" {
		cells = cells[:len(cells)-1]
	}
	return cells
}

func (r *iometerReader) abandonTable() {
	if r.table != nil {
		r.table = nil
		r.unfinished++
	}
}

func (r *iometerReader) readRow(cells []string) error {
	switch title := strings.TrimPrefix(strings.TrimSpace(cells[0]), "'"); {
	case slices.Contains(cells, "IOps") && slices.ContainsFunc(cells, iometerStamp.MatchString):
		return errors.New("these are Iometer's instantaneous results, which have no total; " +
			"use the results file of the same run")
	case title == "Target Type":
		r.abandonTable()
		r.table, r.section = &iometerTable{header: cells}, title
	case title == "Time Stamp" && r.table != nil:
		table := r.table
		r.table, r.section = nil, title
		r.finished++
		return r.addTable(table)
	case len(cells) > 1 && cells[len(cells)-1] == "Test Description": // it may follow a row that was cut short
		r.abandonTable()
		r.section, r.description = "Test Type", ""
	case slices.Contains(iometerSections, title):
		r.abandonTable()
		r.section = title
	default:
		r.readValues(cells)
	}
	return nil
}

func (r *iometerReader) readValues(cells []string) {
	switch r.section {
	case "Test Type":
		r.description, r.section = strings.Join(cells[1:], ","), ""
	case "Version":
		r.version, r.section = printable(cells[0]), ""
	case "Access specification name":
		r.spec = strings.Join(cells[:max(len(cells)-1, 1)], ",")
		r.specs[r.spec] = ""
	case "size":
		r.specs[r.spec] = strings.TrimSpace(r.specs[r.spec] + " " + strings.Join(cells, ","))
	case "Target Type":
		r.table.rows = append(r.table.rows, cells)
	}
}

func (r *iometerReader) addTable(table *iometerTable) error {
	var totals [][]string
	var targets, specs []string
	for _, row := range table.rows {
		switch {
		case len(row) < 3:
		case row[0] == "ALL":
			totals = append(totals, row)
		case row[0] == "DISK":
			targets = append(targets, row[1])
		case row[0] == "WORKER":
			specs = append(specs, r.rejoinName(row)[2])
		}
	}
	if len(totals) != 1 {
		return fmt.Errorf("a block of Iometer's results has %d ALL rows, and should have one", len(totals))
	}
	table.total = r.rejoinName(totals[0])
	table.decimalComma = r.separator != ","
	spec := table.total[2]
	t := r.start(cmp.Or(strings.TrimSpace(spec), r.description))
	t.details["test"] = r.description
	t.details["access"] = r.specs[spec]
	t.details["targets"] = strings.Join(targets, "+")
	if spec == "" { // the workers have different ones
		t.details["access"] = strings.Join(slices.Compact(specs), "+")
	}
	if err := table.addTo(t); err != nil {
		return err
	}
	if len(t.figures) == 0 {
		r.note("The test %s is left out, since it did no I/O; its workers may have had no disk.", quote(t.name))
	}
	return nil
}

// rejoinName repairs a row whose specification's name holds commas.
// Iometer does not quote them, so they shift every column.
func (r *iometerReader) rejoinName(row []string) []string {
	const first, longest = 2, 32
	end := first + 1
	for ; end < len(row) && row[end] != ""; end++ {
		if _, numeric := number(row[end]); numeric {
			break
		}
	}
	for i := first + 1; i < min(len(row), longest); i++ {
		if _, declared := r.specs[strings.Join(row[first:i], ",")]; declared {
			end = max(end, i)
		}
	}
	return slices.Concat(row[:first], []string{strings.Join(row[first:end], ",")}, row[end:])
}
