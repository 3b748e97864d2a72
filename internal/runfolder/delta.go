package runfolder

import (
	"errors"
	"strings"
)

// delta makes a JSON text from an earlier one.
// It knows nothing of a summary's fields, so it holds for any that is added.
type delta []piece

// piece is so many Bytes of the earlier text, starting From an offset, and then some new Text.
type piece struct {
	From  int    `json:"from,omitempty"`
	Bytes int    `json:"bytes,omitempty"`
	Text  string `json:"text,omitempty"`
}

// objectEnd is where texts are cut for comparing: what changes in a summary is mostly whole objects in lists.
const objectEnd = "},"

// diff returns the delta from one compact JSON text to another.
func diff(earlier, later string) delta {
	offsets, offset := map[string]int{}, 0
	for part := range strings.SplitAfterSeq(earlier, objectEnd) {
		offsets[part] = offset
		offset += len(part)
	}
	d := delta{{}}
	// later[fresh:at] is the new text of the last piece so far.
	fresh, at := 0, 0
	for part := range strings.SplitAfterSeq(later, objectEnd) {
		last := &d[len(d)-1]
		from, found := offsets[part]
		switch {
		case fresh == at && strings.HasPrefix(earlier[last.From+last.Bytes:], part):
			last.Bytes += len(part)
			fresh += len(part)
		case found:
			last.Text = later[fresh:at]
			d = append(d, piece{From: from, Bytes: len(part)})
			fresh = at + len(part)
		}
		at += len(part)
	}
	d[len(d)-1].Text = later[fresh:]
	return d
}

// apply appends the later text to out.
func (d delta) apply(out, earlier []byte) ([]byte, error) {
	size := 0
	for _, p := range d {
		if p.From < 0 || p.Bytes < 0 || p.Bytes > len(earlier)-p.From {
			return nil, errors.New("it copies what is not there")
		}
		size += p.Bytes + len(p.Text)
	}
	if size > int(summaryLimit) {
		return nil, errors.New("it makes a summary larger than the limit of " + summaryLimit.String())
	}
	for _, p := range d {
		out = append(out, earlier[p.From:p.From+p.Bytes]...)
		out = append(out, p.Text...)
	}
	return out, nil
}
