package textfile

import "strings"

// Rows holds a table's values in no more memory than its file takes. It survives encoding as JSON.
type Rows struct {
	Width int
	// Cells holds each value followed by a NUL, which no text has.
	Cells []byte
}

// Row is one row's values, each followed by a NUL. Only the zero Row is empty.
type Row string

// Cell returns the value in a column, counting from 0.
func (r Row) Cell(column int) string {
	cell, rest := "", string(r)
	for range column + 1 {
		cell, rest, _ = strings.Cut(rest, "\x00")
	}
	return cell
}

// FirstEmpty returns the first row that has no value in a column, counting from 0, or else -1.
func (r Rows) FirstEmpty(column int) int {
	cell, start := 0, 0
	for i, b := range r.Cells {
		if b != 0 {
			continue
		}
		if i == start && cell%r.Width == column {
			return cell / r.Width
		}
		cell++
		start = i + 1
	}
	return -1
}

// Index finds rows by their number, at a cost of four bytes a row.
type Index struct {
	cells string
	// bounds holds where each row starts, and then where the last one ends.
	bounds []uint32
}

// Index returns an index of the rows, which must take less than 4 GiB.
func (r Rows) Index() Index {
	if r.Width == 0 {
		return Index{}
	}
	index := Index{cells: string(r.Cells)}
	index.bounds = make([]uint32, 1, 1+strings.Count(index.cells, "\x00")/r.Width)
	cells := 0
	for i, b := range r.Cells {
		if b != 0 {
			continue
		}
		cells++
		if cells%r.Width == 0 {
			index.bounds = append(index.bounds, uint32(i+1))
		}
	}
	return index
}

// Len returns the number of rows.
func (x Index) Len() int { return max(0, len(x.bounds)-1) }

// Row returns a row, counting from 0.
func (x Index) Row(i int) Row { return Row(x.cells[x.bounds[i]:x.bounds[i+1]]) }
