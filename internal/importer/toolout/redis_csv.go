package toolout

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"tilemark/internal/support/textfile"
)

// redisTable is the shape of redis-benchmark's CSV, which a spreadsheet or a script may have changed.
type redisTable struct {
	// columns names all the cells of a row. Without a header, it comes from the first row.
	columns   []string
	headed    bool
	separator rune
}

// csvCells returns nil for a line that is not valid CSV.
func csvCells(line string, separator rune) []string {
	reader := csv.NewReader(strings.NewReader(line))
	reader.Comma, reader.TrimLeadingSpace = separator, separator != '\t'
	cells, err := reader.Read()
	if err != nil {
		return nil
	}
	for i, cell := range cells {
		cells[i] = strings.TrimSpace(cell)
	}
	return cells
}

var redisUnit = regexp.MustCompile(`[ _-]latency[ _-]\(?ms\)?`)

// readHeader reports whether the line is a header.
func (t *redisTable) readHeader(line string) bool {
	line = strings.ToLower(line)
	if !strings.Contains(line, "rps") {
		return false
	}
	for _, separator := range ",;\t" {
		names := csvCells(redisUnit.ReplaceAllString(line, ""), separator)
		if slices.Contains(names, "test") && slices.Contains(names, "rps") {
			for names[len(names)-1] == "" {
				names = names[:len(names)-1]
			}
			*t = redisTable{columns: names, headed: true, separator: separator}
			return true
		}
	}
	return false
}

// own reports whether the table is as the tool writes it.
func (t *redisTable) own() bool {
	n := len(t.columns) - 1
	return t.separator == ',' && t.columns[0] == "test" && (n == 1 || n == len(redisColumns)) &&
		slices.Equal(t.columns[1:], redisColumns[:n])
}

func (r *redisReader) readCSVLine(line string, ended bool) (known bool, err error) {
	t := &r.table
	if t.readHeader(line) {
		return ended, nil
	}
	quoted := strings.HasPrefix(line, `"`)
	cells := csvCells(line, cmp.Or(t.separator, ','))
	hasNumber := slices.ContainsFunc(cells, isCellNumber)
	if ended && cells != nil && !hasNumber && !strings.ContainsAny(strings.Join(cells[1:], ""), "0123456789") {
		return true, nil // This is a title, or a blank row.
	}
	if t.columns == nil && quoted {
		values := redisColumns
		if strings.Count(capture(redisRow, line), ",") == 1 {
			values = values[:1]
		}
		*t = redisTable{columns: append([]string{"test"}, values...), separator: ','}
	}
	if !quoted && (!t.headed || len(cells) < 2 || !hasNumber) {
		return false, nil
	}
	// The tool escapes neither the commas nor the quotes of a command, so its own rows are read from the right.
	if values := capture(redisRow, line); t.own() && strings.Count(values, ",") == len(t.columns)-1 {
		name := line[1 : len(line)-len(values)-1]
		cells = append([]string{name}, strings.Split(strings.ReplaceAll(values[1:], `"`, ""), ",")...)
	}
	return true, r.addRow(line, cells, ended)
}

func isCellNumber(cell string) bool {
	_, ok := number(strings.Replace(cell, ",", ".", 1))
	return ok
}

func (r *redisReader) addRow(line string, cells []string, ended bool) error {
	columns := r.table.columns
	for len(cells) > len(columns) && cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	_, lastIsRead := redisKinds[columns[len(columns)-1]]
	switch {
	case len(cells) > len(columns):
		return fmt.Errorf("the row %s has %d values, where %d are expected; use the file as redis-benchmark wrote it",
			quote(line), len(cells), len(columns))
	case len(cells) < len(columns):
		return truncated("the row %s is not a test's name and %d whole values", quote(line), len(columns)-1)
	case !ended && lastIsRead && !strings.HasSuffix(line, `"`):
		return truncated("the last row, %s, has no line end, so its last value may not be whole", quote(line))
	}
	test := cells[slices.Index(columns, "test")]
	if test == "" {
		return fmt.Errorf("the row %s names no test", quote(line))
	} else if textfile.IsTotal(test) {
		r.note("The row %s is left out, since it is no test.", quote(test))
		return nil
	}
	t := r.start("")
	for i, column := range columns {
		k, read := redisKinds[column]
		if !read {
			// Rows that differ in a column that was added, such as the number of clients, are different tests.
			if column != "test" && column != "" && !slices.Contains(redisColumns, column) {
				t.details[column] = cells[i]
			}
			continue
		}
		value, err := r.table.number(cells[i], column)
		if err != nil {
			return err
		}
		t.add(k, test, value)
	}
	return nil
}

// number reads a cell, in which a spreadsheet that separates cells with semicolons writes a decimal comma.
func (t *redisTable) number(cell, column string) (float64, error) {
	plain := cell
	if t.separator == ';' {
		plain = strings.Replace(cell, ",", ".", 1)
	}
	value, ok := number(plain)
	// The tool gives a rate two decimals, so three digits after a mark are thousands.
	_, decimals, _ := strings.Cut(plain, ".")
	if !ok || t.separator == ';' && column == "rps" && len(decimals) == 3 {
		return 0, fmt.Errorf("redis-benchmark's CSV has %s under %q, which is not a plain number such as 1250.50",
			quote(cell), column)
	}
	return value, nil
}
