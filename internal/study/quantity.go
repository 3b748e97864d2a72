package study

import (
	"cmp"
	"fmt"
	"math"
	"math/big"
	"reflect"
	"strconv"
	"strings"
	"time"

	"tilemark/internal/node"
)

// Percent is a fraction, written as "3%" or as 0.03.
type Percent float64

// String reads like "3%".
func (p Percent) String() string {
	return strconv.FormatFloat(math.Round(float64(p)*1e12)/1e10, 'f', -1, 64) + "%"
}

// quantity is a kind of number, with the units that it may be written in.
type quantity struct {
	wanted string
	// units gives the worth of each unit in lower case, or of one that must be written exactly so.
	units map[string]*big.Rat
	// bare, if it is set, judges a number that has no unit.
	bare func(amount *big.Rat, digits string) *parseError
	// compound allows a sum such as "1m30s", and whole forbids a fraction.
	compound, whole bool
	min, max        string
}

func units(worths map[string]float64) map[string]*big.Rat {
	table := map[string]*big.Rat{"": big.NewRat(1, 1)}
	for names, worth := range worths {
		for name := range strings.FieldsSeq(names) {
			table[name], _ = new(big.Rat).SetString(strconv.FormatFloat(worth, 'f', -1, 64))
		}
	}
	return table
}

var (
	multiples = units(map[string]float64{"k": 1e3, "M": 1e6})

	durations = quantity{
		wanted: "a duration such as 30s", compound: true, min: "0s", max: "365d",
		units: units(map[string]float64{
			"ns": 1, "us µs μs": 1e3, "ms msec millisecond milliseconds": 1e6, "s sec secs second seconds": 1e9,
			"m min mins minute minutes": 60e9, "h hr hrs hour hours": 3600e9, "d day days": 86400e9,
		}),
		bare: func(amount *big.Rat, digits string) *parseError {
			if amount.Sign() == 0 {
				return nil
			}
			advice := fmt.Sprintf("is ambiguous without a unit; write %[1]sms, %[1]ss or %[1]smin", digits)
			return &parseError{"a duration with a unit, such as 30s", advice}
		},
	}
	sizes = quantity{
		wanted: "a size such as 512MiB", min: "0", max: "1024TiB",
		units: units(map[string]float64{
			"b byte bytes": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12,
			"k ki kib": 1 << 10, "m mi mib": 1 << 20, "g gi gib": 1 << 30, "t ti tib": 1 << 40,
		}),
	}
	processors = quantity{
		wanted: "a number of CPUs such as 2 or 0.5", min: "0.01", max: "4096",
		units: units(map[string]float64{"cpu cpus vcpu vcpus core cores": 1, "m": 0.001}),
	}
	fractions = quantity{
		wanted: "a percentage such as 5%", min: "0%", max: "100%",
		units: units(map[string]float64{"%": 0.01}),
		bare: func(amount *big.Rat, digits string) *parseError {
			if amount.Cmp(big.NewRat(1, 1)) < 0 {
				return nil
			}
			advice := fmt.Sprintf("is ambiguous without a unit; write %s%%", digits)
			return &parseError{"a percentage such as 5%", advice}
		},
	}
)

func quantityOf(t reflect.Type) quantity {
	switch t {
	case reflect.TypeFor[time.Duration]():
		return durations
	case reflect.TypeFor[node.Bytes]():
		return sizes
	case reflect.TypeFor[node.CPUs]():
		return processors
	case reflect.TypeFor[Percent]():
		return fractions
	}
	integers := quantity{wanted: "a whole number", units: multiples, whole: true, min: "0"}
	switch zero := reflect.Zero(t); {
	case zero.CanFloat():
		return quantity{wanted: "a number", units: multiples, min: "0", max: "1e15"}
	case zero.CanInt():
		integers.max = strconv.FormatInt(math.MaxInt64>>(64-t.Bits()), 10)
	case zero.CanUint():
		integers.max = strconv.FormatUint(math.MaxUint64>>(64-t.Bits()), 10)
	default:
		panic(fmt.Sprintf("study: cannot decode into %s", t))
	}
	return integers
}

// read parses a text and holds it to its bounds.
func (q quantity) read(text string, r rules) (*big.Rat, *parseError) {
	amount, err := q.parse(text)
	if err != nil {
		return nil, err
	}
	least, most := cmp.Or(r.min, q.min), cmp.Or(r.max, q.max)
	switch {
	case amount.Cmp(q.bound(least)) < 0:
		return nil, &parseError{wanted: "at least " + least}
	case amount.Cmp(q.bound(most)) > 0:
		return nil, &parseError{wanted: "at most " + most}
	case q.whole && !amount.IsInt():
		return nil, &parseError{wanted: q.wanted}
	}
	return amount, nil
}

func (q quantity) bound(text string) *big.Rat {
	q.bare = nil
	amount, err := q.parse(text)
	if err != nil {
		panic(fmt.Sprintf("study: the bound %q in a tag is not %s", text, q.wanted))
	}
	return amount
}

func (q quantity) parse(text string) (*big.Rat, *parseError) {
	const longest = 64
	rest := strings.TrimSpace(text)
	if len(rest) > longest {
		return nil, &parseError{wanted: q.wanted}
	}
	total := new(big.Rat)
	for first := true; first || rest != ""; first = false {
		parts := term.FindStringSubmatch(rest)
		if parts == nil || !first && (!q.compound || !startsDigit.MatchString(rest)) {
			return nil, &parseError{wanted: q.wanted}
		}
		digits, unit := parts[1], parts[2]
		rest = rest[len(parts[0]):]
		worth := cmp.Or(q.units[unit], q.units[strings.ToLower(unit)])
		if worth == nil || unit == "" && (rest != "" || !first) || rest != "" && digits[0] == '-' {
			return nil, &parseError{wanted: q.wanted}
		}
		amount, err := readDigits(digits)
		if err == nil && unit == "" && q.bare != nil {
			err = q.bare(amount, digits)
		}
		if err != nil {
			return nil, err
		}
		total.Add(total, amount.Mul(amount, worth))
	}
	return total, nil
}

// store sets a number that is within its type's range, rounding down to whole bytes or nanoseconds.
func store(amount *big.Rat, target reflect.Value) {
	whole := new(big.Int).Quo(amount.Num(), amount.Denom())
	switch {
	case target.CanInt():
		target.SetInt(whole.Int64())
	case target.CanUint():
		target.SetUint(whole.Uint64())
	default:
		nearest, _ := amount.Float64()
		target.SetFloat(nearest)
	}
}
