package toolout

import (
	"cmp"
	"errors"
	"fmt"

	"tilemark/internal/record"
)

// ErrNoReading marks a meter's reply that is well formed and holds no power.
var ErrNoReading = errors.New("there is no reading of power")

// mostWatts is above any server's draw, and below the 32767, 65535 and 4294967295 that meters give for "unknown".
const mostWatts record.Watts = 30_000

// CheckWatts says why a reading cannot be true, in words that follow "the meter".
func CheckWatts(w record.Watts) error {
	switch {
	case w == 0:
		return errors.New("gave 0 W, which means no reading")
	case w > 0 && w <= mostWatts:
		return nil
	}
	return fmt.Errorf("gave %.0f W, which cannot be right", w)
}

func draw(name string) kind { return kind{name: name, unit: record.WattsUnit, better: record.Lower} }

var (
	meanWatts = draw(record.MeanWatts).main()
	maxWatts  = draw("max_watts")
	// averageWatts is a BMC's own mean, over a period of its choosing.
	averageWatts = draw("bmc_average_watts")
)

// snapshot is one reply of a BMC. Its average is 0 if it has none.
type snapshot struct{ now, average record.Watts }

// addWatts adds the mean of a file's readings, and their highest if there are several.
func (r *reading) addWatts(t *trial, readings []record.Watts) error {
	var sum, highest record.Watts
	var fault error
	good := 0
	for _, w := range readings {
		if err := CheckWatts(w); err != nil {
			fault = err
			continue
		}
		sum += w
		highest = max(highest, w)
		good++
	}
	switch bad := len(readings) - good; {
	case len(readings) == 0:
		return ErrNoReading
	case good == 0:
		return fmt.Errorf("%w: the meter %w", ErrNoReading, fault)
	case bad*20 > len(readings):
		return fmt.Errorf("%d of the %d readings of power are unusable, which is over 5%%: the meter %w",
			bad, len(readings), fault)
	case bad > 0:
		r.note("%d of the %d readings of power are left out: the meter %v.", bad, len(readings), fault)
	}
	t.add(meanWatts, "", float64(sum)/float64(good))
	if good > 1 {
		t.add(maxWatts, "", float64(highest))
		t.add(kind{name: "power_samples", unit: record.Count, better: record.Higher}, "", float64(good))
	}
	return nil
}

// readReplies takes the replies in one file for a series, as a loop in a shell writes them.
// One that could not be read is empty, and fault says why.
func readReplies(replies []snapshot, fault error) (Output, error) {
	var r reading
	var readings []record.Watts
	for _, reply := range replies {
		readings = append(readings, reply.now)
	}
	t := r.start("")
	if err := r.addWatts(t, readings); err != nil {
		return Output{}, cmp.Or(fault, err)
	}
	if last := replies[len(replies)-1]; CheckWatts(last.average) == nil {
		t.add(averageWatts, "", float64(last.average))
	}
	return r.output()
}
