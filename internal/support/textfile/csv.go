package textfile

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"strings"
)

// longestRow bounds the memory of the CSV reader, which takes 40 bytes for each cell of a row.
const longestRow = MiB

// row is a row's cells, and the line on which it starts.
type row struct {
	line  int
	cells []string
}

// width counts the cells up to the last that holds anything.
func (r row) width() int {
	n := len(r.cells)
	for n > 0 && r.cells[n-1] == "" {
		n--
	}
	return n
}

// rowReader reads a CSV text a row at a time.
type rowReader struct {
	text   string
	source io.LimitedReader
	csv    *csv.Reader
	// rest is the text from the start of the line with the number line.
	line int
	rest string
}

func newRowReader(text string, separator rune) *rowReader {
	r := &rowReader{text: text, source: io.LimitedReader{R: strings.NewReader(text)}, line: 1, rest: text}
	r.csv = csv.NewReader(&r.source)
	r.csv.Comma = separator
	r.csv.FieldsPerRecord = -1
	r.csv.TrimLeadingSpace = separator != '\t'
	r.csv.ReuseRecord = true
	r.csv.LazyQuotes = true // This is for 5" disks. checkQuotes finds the quotes that are not closed.
	return r
}

func (r *rowReader) record() ([]string, error) {
	start := r.csv.InputOffset()
	r.source.N = int64(longestRow) + 1
	cells, err := r.csv.Read()
	if r.csv.InputOffset()-start > int64(longestRow) {
		return nil, fmt.Errorf("the row on line %d is longer than the limit of %v, or has a quote that is not closed",
			1+strings.Count(r.text[:start], "\n"), longestRow)
	}
	return cells, err
}

// next returns the next row that is not blank, or io.EOF. Space around a cell is dropped, unless quotes hold it.
// The next call overwrites the row's list of cells.
func (r *rowReader) next() (row, error) {
	for {
		cells, err := r.record()
		if err != nil {
			return row{}, err
		}
		for i, cell := range cells {
			if !r.quoted(i) {
				cells[i] = strings.TrimSpace(cell)
			}
		}
		line, _ := r.csv.FieldPos(0)
		if found := (row{line, cells}); found.width() > 0 {
			return found, nil
		}
	}
}

// quoted reports whether a cell of the last record starts with a quote. Cells must be asked about in order.
func (r *rowReader) quoted(cell int) bool {
	line, column := r.csv.FieldPos(cell)
	for ; r.line < line; r.line++ {
		_, r.rest, _ = strings.Cut(r.rest, "\n")
	}
	// An empty last cell may be placed after its line's end.
	return column <= len(r.rest) && r.rest[column-1] == '"' && (column == 1 || r.rest[column-2] != '\n')
}

// checkQuotes refuses a quoted value that does not end where it should, from a line on.
func checkQuotes(text string, separator rune, fromLine int) error {
	if !strings.Contains(text, `"`) {
		return nil
	}
	reader := newRowReader(text, separator)
	reader.csv.LazyQuotes = false
	for {
		_, err := reader.record()
		bad, malformed := errors.AsType[*csv.ParseError](err)
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case errors.Is(err, csv.ErrQuote) && bad.Line >= fromLine:
			return fmt.Errorf(`line %d has a quoted value that does not end at its closing quote; `+
				`write "" for a quote inside one`, bad.StartLine)
		case err != nil && !malformed:
			return err
		}
	}
}
