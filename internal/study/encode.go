package study

import (
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"tilemark/internal/node"
)

// encode returns a default as a study would state it, or nil for a type that
// only its kind could write, and which the kind supplies again on reading.
func encode(source reflect.Value) *value {
	if limits, ok := reflect.TypeAssert[Limits](source); ok {
		v := &value{shape: mapping}
		for _, limit := range limits {
			within := literal(formatDuration(limit.Within))
			v.entries = append(v.entries, entry{key: limit.Percentile.String(), value: within})
		}
		return v
	}
	if reflect.PointerTo(source.Type()).Implements(reflect.TypeFor[Decoder]()) {
		return nil
	}
	switch source.Kind() {
	case reflect.Pointer, reflect.Struct:
		return nil
	case reflect.Slice:
		return encodeSlice(source)
	case reflect.Map:
		return encodeMap(source)
	default:
		return literal(formatScalar(source))
	}
}

func encodeSlice(source reflect.Value) *value {
	v := &value{shape: list}
	for i := range source.Len() {
		item := encode(source.Index(i))
		if item == nil {
			return nil
		}
		v.items = append(v.items, item)
	}
	return v
}

func encodeMap(source reflect.Value) *value {
	v := &value{shape: mapping}
	for key, item := range source.Seq2() {
		e := entry{key: key.String(), value: encode(item)}
		if e.value == nil {
			return nil
		}
		v.entries = append(v.entries, e)
	}
	slices.SortFunc(v.entries, func(a, b entry) int { return strings.Compare(a.key, b.key) })
	return v
}

func formatScalar(source reflect.Value) string {
	switch t := source.Type(); {
	case t == reflect.TypeFor[time.Duration]():
		return formatDuration(time.Duration(source.Int()))
	case t == reflect.TypeFor[node.Bytes]():
		return inLargestUnit(source.Int(), 1024, "B", "KiB", "MiB", "GiB")
	case t == reflect.TypeFor[Percent]():
		return unambiguous(strings.TrimSuffix(Percent(source.Float()).String(), "%")) + "%"
	case source.CanInt():
		return strconv.FormatInt(source.Int(), 10)
	case source.CanUint():
		return strconv.FormatUint(source.Uint(), 10)
	case source.CanFloat():
		return formatFloat(source.Float())
	case t.Kind() == reflect.Bool:
		return strconv.FormatBool(source.Bool())
	}
	return source.String()
}

func formatDuration(d time.Duration) string {
	return inLargestUnit(int64(d), 1000, "ns", "us", "ms", "s")
}

// inLargestUnit writes an amount exactly, in the largest unit that divides it.
func inLargestUnit(amount, step int64, units ...string) string {
	for len(units) > 1 && amount%step == 0 {
		amount /= step
		units = units[1:]
	}
	return strconv.FormatInt(amount, 10) + units[0]
}
