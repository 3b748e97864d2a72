package textfile

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"
)

// MissingColumns is the error of a table in which no row names all the wanted columns.
type MissingColumns struct {
	// Missing holds the wanted columns that the likeliest header lacks, and Found those that it has.
	Missing, Found []string
}

func (m *MissingColumns) Error() string { return fmt.Sprintf("no column is named %q", m.Missing[0]) }

// Table returns the wanted columns of a CSV text, row by row, as spreadsheets
// and people save it. The header is the widest early row that names them all,
// in any letter case, so a title may stand above it. That row also shows which of
// comma, semicolon, tab and bar separates the cells. Blank rows are passed over.
func Table(text string, wanted []string) ([][]string, error) {
	text = strings.ReplaceAll(text, "\ufeff", "") // each of two joined exports has a mark
	var best *reading
	for _, separator := range ",;\t|" {
		if r := read(text, separator, wanted); best == nil || r.better(best) {
			best = r
		}
	}
	if len(best.missing) > 0 {
		return nil, &MissingColumns{Missing: best.missing, Found: slices.DeleteFunc(best.header.cells, func(c string) bool { return c == "" })}
	}
	return best.values, best.err
}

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

// reading is a table as it appears with one separator.
type reading struct {
	header  row
	missing []string
	values  [][]string
	err     error
}

func (r *reading) better(than *reading) bool {
	switch {
	case len(r.missing) != len(than.missing):
		return len(r.missing) < len(than.missing)
	case r.header.width() != than.header.width():
		return r.header.width() > than.header.width()
	default:
		return than.err != nil && r.err == nil // a lone column, in whose values the other separator appears
	}
}

// fold makes "User name", "user_name" and "USER-NAME" one name.
func fold(name string) string {
	return strings.Join(strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return r == '_' || r == '-' || unicode.IsSpace(r) }), " ")
}

// SameName reports whether two names would be taken for the same column.
func SameName(a, b string) bool { return fold(a) == fold(b) }

func column(header []string, name string) int {
	return slices.IndexFunc(header, func(cell string) bool { return SameName(cell, name) })
}

// deepestHeader is how many rows may stand above the header.
const deepestHeader = 50

func read(text string, separator rune, wanted []string) *reading {
	r := &reading{missing: wanted}
	rows, at := rowsOf(text, separator), 0
	for i, candidate := range rows[:min(len(rows), deepestHeader)] {
		missing := slices.DeleteFunc(slices.Clone(wanted), func(name string) bool { return column(candidate.cells, name) >= 0 })
		if len(missing) < len(r.missing) || len(missing) == len(r.missing) && candidate.width() > r.header.width() {
			r.header, r.missing, at = candidate, missing, i
		}
	}
	if len(r.missing) == 0 {
		if r.err = checkQuotes(text, separator, r.header.line); r.err == nil {
			r.values, r.err = pick(r.header, rows[at+1:], wanted)
		}
	}
	return r
}

func newReader(text string, separator rune) *csv.Reader {
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma, reader.FieldsPerRecord, reader.TrimLeadingSpace = separator, -1, separator != '\t'
	return reader
}

// rowsOf returns the rows that are not blank. Space around a cell is dropped, unless quotes hold it.
func rowsOf(text string, separator rune) (rows []row) {
	lines := strings.Split(text, "\n")
	reader := newReader(text, separator)
	reader.LazyQuotes = true // for 5" disks; checkQuotes finds the quotes that are not closed
	for cells, err := reader.Read(); err == nil; cells, err = reader.Read() {
		for i, cell := range cells {
			if line, at := reader.FieldPos(i); !strings.HasPrefix(lines[line-1][min(at-1, len(lines[line-1])):], `"`) {
				cells[i] = strings.TrimSpace(cell)
			}
		}
		line, _ := reader.FieldPos(0)
		if r := (row{line, cells}); r.width() > 0 {
			rows = append(rows, r)
		}
	}
	return rows
}

func checkQuotes(text string, separator rune, fromLine int) error {
	for reader := newReader(text, separator); ; {
		_, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if bad, ok := errors.AsType[*csv.ParseError](err); ok && errors.Is(err, csv.ErrQuote) && bad.Line >= fromLine {
			return fmt.Errorf(`line %d has a quoted value that does not end at its closing quote; write "" for a quote inside one`, bad.StartLine)
		}
	}
}

func pick(header row, rows []row, wanted []string) (values [][]string, err error) {
	columns := make([]int, len(wanted))
	for i, name := range wanted {
		if columns[i] = column(header.cells, name); column(header.cells[columns[i]+1:], name) >= 0 {
			return nil, fmt.Errorf("line %d names the column %q twice", header.line, name)
		}
	}
	for i, r := range rows {
		switch {
		case i == 0 && slices.EqualFunc(r.cells, header.cells, SameName): // the header proper, below a title of the same words
			continue
		case slices.Equal(r.cells, header.cells): // as where two exports were joined
			continue
		case r.width() > len(header.cells):
			return nil, fmt.Errorf("line %d has %d values, and the header on line %d has %d; put a value that holds the separator in quotes",
				r.line, r.width(), header.line, len(header.cells))
		case len(r.cells) <= slices.Max(columns):
			return nil, fmt.Errorf("line %d has only %d of the %d values that the header on line %d names; complete it or remove it",
				r.line, len(r.cells), header.width(), header.line)
		}
		picked := make([]string, len(columns))
		for i, c := range columns {
			picked[i] = r.cells[c]
		}
		if strings.Join(picked, "") == "" {
			return nil, fmt.Errorf("line %d has no value for %q; complete it or remove it", r.line, wanted[0])
		}
		values = append(values, picked)
	}
	if len(values) == 0 {
		return nil, fmt.Errorf("there are no rows below the header on line %d", header.line)
	}
	return values, nil
}
