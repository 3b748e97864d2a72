package toolout

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"tilemark/internal/support/textfile"
)

var (
	esxtopMark = regexp.MustCompile(`(?i)\(PDH-[CT]SV 4\.0\)`)
	// esxtopSeparator stands before the first counter.
	esxtopSeparator = regexp.MustCompile(`([,;\t])[ "]*\\\\`)
)

// esxtopTable reads esxtop's batch output a row at a time, and keeps only running sums.
type esxtopTable struct {
	counters esxtopCounters
	// columns are those that are used, and width is the number that have a name.
	columns []esxtopColumn
	width   int
	// untimed rows, such as totals that were added in a spreadsheet, are no samples.
	rows, untimed int

	// The reader of cells gets one line at a time, so that a stray quote cannot make it hold the rest of the file.
	line     bytes.Reader
	buffered *bufio.Reader
	cells    *csv.Reader
}

type esxtopColumn struct {
	index  int
	series *series
}

func readEsxtop(text string) (Output, error) {
	return streamEsxtop(textfile.Encoding{}.Lines(strings.NewReader(text)))
}

func streamEsxtop(lines *textfile.Lines) (Output, error) {
	t := esxtopTable{buffered: bufio.NewReader(nil)}
	t.cells = csv.NewReader(t.buffered)
	t.cells.ReuseRecord, t.cells.FieldsPerRecord = true, -1
	// cut is the fault of a row that may yet be the last, where esxtop was stopped as it wrote.
	var cut error
	for lines.Scan() {
		var err error
		switch line := lines.Bytes(); {
		case len(bytes.TrimLeft(line, " \t,;\"")) == 0:
		case cut != nil:
			err = cut
		case isEsxtopHeader(line):
			err = t.readHeader(line)
		case t.width > 0:
			err = t.readRow(line)
			if errors.Is(err, errTruncated) {
				cut, err = err, nil
			}
		}
		if err != nil {
			return Output{}, err
		}
	}
	switch err := lines.Err(); {
	case err != nil:
		return Output{}, err
	case t.width == 0:
		return Output{}, errors.New(`esxtop's header must begin with the column of times, "(PDH-CSV 4.0)"`)
	case t.rows == 0 && t.untimed > 0:
		return Output{}, errors.New("no row begins with a time, such as 10:00:05")
	case t.rows == 0:
		return Output{}, truncated("esxtop's header is followed by no whole sample")
	}
	var r reading
	if cut != nil {
		r.note("The last row is cut short, and is left out.")
	}
	if t.untimed > 0 {
		r.note("%d of the rows do not begin with a time, and are left out.", t.untimed)
	}
	t.counters.report(&r)
	return r.output()
}

func isEsxtopHeader(line []byte) bool {
	head := line[:min(len(line), 24)]
	return bytes.IndexByte(head, '(') >= 0 && esxtopMark.Match(head)
}

func (t *esxtopTable) split(line []byte) ([]string, error) {
	t.line.Reset(bytes.TrimRight(line, " "))
	t.buffered.Reset(&t.line)
	return t.cells.Read()
}

func blank(cell string) bool { return strings.TrimSpace(cell) == "" }

// readHeader may meet a second one, where runs were appended.
func (t *esxtopTable) readHeader(line []byte) error {
	if match := esxtopSeparator.FindSubmatch(line); match != nil {
		t.cells.Comma = rune(match[1][0])
	}
	t.cells.TrimLeadingSpace = t.cells.Comma != '\t'
	// esxtop does not escape a quote in a VM's name.
	t.cells.LazyQuotes = true
	names, err := t.split(line)
	t.cells.LazyQuotes = false
	if err != nil {
		return fmt.Errorf("esxtop's header cannot be read: %w", err)
	}
	t.columns = nil
	used := map[*series]bool{}
	for i, name := range names {
		if !blank(name) {
			t.width = i + 1
		}
		s, err := t.counters.seriesFor(strings.TrimSpace(name))
		if err != nil {
			return err
		}
		if s != nil && !used[s] {
			used[s] = true
			t.columns = append(t.columns, esxtopColumn{i, s})
		}
	}
	if len(t.columns) == 0 {
		return errors.New(`the header has none of esxtop's counters of CPU, power, memory or disk adapters, ` +
			`such as "Physical Cpu(_Total)\% Util Time"`)
	}
	return nil
}

func (t *esxtopTable) readRow(line []byte) error {
	cells, err := t.split(line)
	if err != nil {
		return truncated("sample %d has a quote without its pair", t.rows+1)
	}
	if !strings.Contains(cells[0], ":") {
		t.untimed++
		return nil
	}
	if len(cells) < t.width {
		return truncated("sample %d has %d columns, and the header has %d", t.rows+1, len(cells), t.width)
	}
	t.rows++
	if slices.ContainsFunc(cells[t.width:], func(cell string) bool { return !blank(cell) }) {
		return fmt.Errorf("sample %d has more values than the header has names, so they cannot be matched", t.rows)
	}
	for _, column := range t.columns {
		cell := strings.TrimSpace(cells[column.index])
		if cell == "" {
			continue // a VM that was powered off
		}
		if t.cells.Comma == ';' && !strings.Contains(cell, ".") {
			cell = strings.Replace(cell, ",", ".", 1)
		}
		value, err := strconv.ParseFloat(cell, 64)
		if err != nil || math.IsNaN(value) || math.IsInf(value, 0) {
			return fmt.Errorf("sample %d has %s for %s, which is not a number such as 310.5",
				t.rows, quote(cell), quote(column.series.name))
		}
		column.series.add(value)
	}
	return nil
}
