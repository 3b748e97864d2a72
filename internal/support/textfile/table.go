package textfile

import (
	"cmp"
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

// Table returns the wanted columns of a CSV text that Decode gave, as spreadsheets
// and people save it. The header is the widest early row that names them all,
// in any letter case, so a title may stand above it. That row also shows which of
// comma, semicolon, tab and bar separates the cells. Blank rows are passed over.
func Table(text string, wanted []string) (Rows, error) {
	text = strings.ReplaceAll(text, "\ufeff", "") // Each of two joined exports has a mark.
	var headers []header
	for _, separator := range ",;\t|" {
		headers = append(headers, findHeader(text, separator, wanted))
	}
	slices.SortStableFunc(headers, compareHeaders)
	best := headers[0]
	if len(best.missing) > 0 {
		found := slices.DeleteFunc(best.cells, func(cell string) bool { return cell == "" })
		return Rows{}, cmp.Or[error](best.err, &MissingColumns{Missing: best.missing, Found: found})
	}
	// A lone column has the same header with every separator, and some of them may appear in its values.
	var first error
	for _, h := range headers {
		if compareHeaders(h, best) != 0 {
			break
		}
		rows, err := h.rows(text, wanted)
		if err == nil {
			return rows, nil
		}
		first = cmp.Or(first, err)
	}
	return Rows{}, first
}

// fold makes "User name", "user_name" and "USER-NAME" one name.
func fold(name string) string {
	divides := func(r rune) bool { return r == '_' || r == '-' || unicode.IsSpace(r) }
	return strings.Join(strings.FieldsFunc(strings.ToLower(name), divides), " ")
}

// SameName reports whether two names would be taken for the same column.
func SameName(a, b string) bool { return fold(a) == fold(b) }

// IsTotal reports whether a cell holds the label that people give a row of totals.
func IsTotal(cell string) bool {
	labels := []string{"total", "totals", "grand total", "sum", "average", "mean"}
	cell = strings.TrimSuffix(cell, ":")
	return slices.ContainsFunc(labels, func(label string) bool { return strings.EqualFold(cell, label) })
}

func column(header []string, name string) int {
	name = fold(name)
	return slices.IndexFunc(header, func(cell string) bool { return cell != "" && fold(cell) == name })
}

// deepestHeader is how many rows may stand above the header.
const deepestHeader = 50

// header is the row that best names the wanted columns, with one separator.
type header struct {
	row
	separator rune
	missing   []string
	// err is what cut the search short.
	err error
}

// compareHeaders orders the likelier header first.
func compareHeaders(a, b header) int {
	return cmp.Or(cmp.Compare(len(a.missing), len(b.missing)), cmp.Compare(b.width(), a.width()))
}

func findHeader(text string, separator rune, wanted []string) header {
	best := header{separator: separator, missing: wanted}
	reader := newRowReader(text, separator)
	for range deepestHeader {
		r, err := reader.next()
		if err != nil {
			if !errors.Is(err, io.EOF) {
				best.err = err
			}
			break
		}
		missing := slices.DeleteFunc(slices.Clone(wanted), func(name string) bool { return column(r.cells, name) >= 0 })
		if candidate := (header{row: r, separator: separator, missing: missing}); compareHeaders(candidate, best) < 0 {
			best = candidate
			best.cells = slices.Clone(r.cells)
		}
	}
	return best
}

// rows returns the wanted columns of the rows below the header.
func (h header) rows(text string, wanted []string) (Rows, error) {
	if err := checkQuotes(text, h.separator, h.line); err != nil {
		return Rows{}, err
	}
	columns := make([]int, len(wanted))
	for i, name := range wanted {
		columns[i] = column(h.cells, name)
		if column(h.cells[columns[i]+1:], name) >= 0 {
			return Rows{}, fmt.Errorf("line %d names the column %q twice", h.line, name)
		}
	}
	cells := make([]byte, 0, len(text))
	totalsLine := 0
	reader := newRowReader(text, h.separator)
	for {
		r, err := reader.next()
		switch {
		case errors.Is(err, io.EOF) && len(cells) == 0:
			return Rows{}, fmt.Errorf("there are no rows below the header on line %d", h.line)
		case errors.Is(err, io.EOF) && totalsLine > 0:
			return Rows{}, fmt.Errorf("line %d looks like a spreadsheet's row of totals; "+
				"remove it or, if it is data, move it up", totalsLine)
		case errors.Is(err, io.EOF):
			return Rows{Width: len(wanted), Cells: cells}, nil
		case err != nil:
			return Rows{}, err
		case r.line <= h.line:
			continue
		case len(cells) == 0 && slices.EqualFunc(r.cells, h.cells, SameName):
			continue // This is the header proper, below a title of the same words.
		case slices.Equal(r.cells, h.cells):
			continue // Two exports were joined here.
		}
		if err := h.check(r, columns); err != nil {
			return Rows{}, err
		}
		totalsLine = 0
		if IsTotal(r.cells[0]) && slices.Contains(r.cells[:min(len(r.cells), h.width())], "") {
			totalsLine = r.line
		}
		for _, c := range columns {
			cells = append(append(cells, r.cells[c]...), 0)
		}
	}
}

// check refuses a row whose values cannot be matched to the header's names.
func (h header) check(r row, columns []int) error {
	switch {
	case r.width() > len(h.cells):
		return fmt.Errorf("line %d has %d values, and the header on line %d has %d; "+
			"put a value that holds the separator in quotes", r.line, r.width(), h.line, len(h.cells))
	case len(r.cells) <= slices.Max(columns):
		return fmt.Errorf("line %d has only %d of the %d values that the header on line %d names; "+
			"complete it or remove it", r.line, len(r.cells), h.width(), h.line)
	case !slices.ContainsFunc(columns, func(c int) bool { return r.cells[c] != "" }):
		return fmt.Errorf("line %d has no value for %q; complete it or remove it", r.line, h.cells[columns[0]])
	}
	return nil
}
