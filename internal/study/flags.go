package study

import (
	"fmt"
	"reflect"
	"time"

	"tilemark/internal/node"
)

// ReadSets reads --set flags by the rules of a study, for a command that has no study.
// The top section takes the given keys.
// Once the caller has decoded those, the document's Err has all faults.
func ReadSets(sets, keys []string) (*Document, Section) {
	d := newDocument("", nil)
	d.root = &value{shape: mapping, at: position{origin: &origin{name: "--set"}}}
	for i, assignment := range sets {
		d.set(assignment, i+1)
	}
	d.expand()
	top := Section{doc: d, value: d.root, at: d.root.at}
	top.checkKeys(keys)
	return d, top
}

// ReadMargin reads a margin that is given outside a study, by a study's rules.
func ReadMargin(flag, text string) (Percent, error) {
	return readFlag[Percent](flag, text, rules{min: "0.01%", max: "99%"})
}

// ReadSize reads a size that is given outside a study, by a study's rules.
func ReadSize(flag, text string) (node.Bytes, error) {
	return readFlag[node.Bytes](flag, text, rules{min: "1"})
}

// ReadWindow reads the length of a window that is given outside a study, by a study's rules.
func ReadWindow(flag, text string) (time.Duration, error) {
	return readFlag[time.Duration](flag, text, rules{min: "1s"})
}

func readFlag[T Percent | node.Bytes | time.Duration](flag, text string, r rules) (result T, _ error) {
	amount, parseError := quantityOf(reflect.TypeFor[T]()).read(text, r)
	switch {
	case parseError == nil:
		store(amount, reflect.ValueOf(&result).Elem())
		return result, nil
	case parseError.advice != "":
		return 0, fmt.Errorf("%s: %q %s", flag, text, parseError.advice)
	}
	return 0, fmt.Errorf("%s must be %s, not %q", flag, parseError.wanted, text)
}
