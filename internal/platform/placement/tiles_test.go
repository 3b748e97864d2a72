package placement

import (
	"fmt"
	"testing"

	"k8s.io/utils/cpuset"
	"pgregory.net/rapid"

	"tilemark/internal/node"
)

// The model: what a small tile's nodes and its driver take of a fast core, as in docs/figures.md. Two busy threads
// do a quarter more than one, and an efficiency core a little over half as much as a fast one.
var (
	tileRoles = []node.Role{"auction", "store", "social", "mail", "standby"}
	costs     = map[node.Role]float64{
		"auction": 0.147, "store": 0.166, "social": 0.272, "mail": 0.083, "standby": 0.002, node.Driver: 0.19,
	}
)

const (
	tileCost       = 0.86
	siblingsSpeed  = 1.25
	efficientSpeed = 0.55
)

// speeds returns what each CPU does while all are busy.
func (m machine) speeds() map[int]float64 {
	speeds := map[int]float64{}
	for _, thread := range m.topology() {
		switch {
		case thread.Class == Efficiency:
			speeds[thread.CPU] = efficientSpeed
		case m.threads == 2:
			speeds[thread.CPU] = siblingsSpeed / 2
		default:
			speeds[thread.CPU] = 1
		}
	}
	return speeds
}

func (m machine) evenSpread() int {
	var all float64
	for _, speed := range m.speeds() {
		all += speed
	}
	return int(all / tileCost)
}

func tile(number int) (specs []node.Spec) {
	for _, role := range tileRoles {
		specs = append(specs, node.Spec{Name: node.Name(fmt.Sprint(role, "-", number)), Role: role, CPUs: 1})
	}
	return specs
}

// load is the work that is confined to each set of CPUs.
type load map[string]float64

// fits reports whether every set can do the work that is confined to it or to a part of it.
func (l load) fits(speeds map[int]float64) bool {
	sets := map[string]cpuset.CPUSet{}
	for list := range l {
		sets[list], _ = cpuset.Parse(list)
	}
	for _, set := range sets {
		var spare float64
		for _, cpu := range set.UnsortedList() {
			spare += speeds[cpu]
		}
		for list, work := range l {
			if sets[list].IsSubsetOf(set) {
				spare -= work
			}
		}
		if spare < -1e-9 {
			return false
		}
	}
	return true
}

// carried adds tiles, as a search does, until the next would not fit.
func (m machine) carried() int {
	speeds := m.speeds()
	l := NewLayout(m.topology(), 0).With([]node.Spec{driver}, cpuset.New())
	for tiles := 1; ; tiles++ {
		l = l.With(tile(tiles), cpuset.New())
		all := l.all.String()
		work := load{all: 0}
		work[l.ShareOf(driver).CPUs.String()] += float64(tiles) * costs[node.Driver]
		for name, spec := range l.specs {
			if pinned, ok := l.pins[name]; ok {
				work[pinned.String()] += costs[spec.Role]
			} else if spec.Role != node.Driver {
				work[all] += costs[spec.Role]
			}
		}
		if !work.fits(speeds) {
			return tiles - 1
		}
	}
}

func TestMoreCPUsNeverCarryFewerTilesAndNoLayoutWastesThem(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := drawMachine(t)
		tiles := m.carried()
		if even := m.evenSpread(); float64(tiles) < 0.95*float64(even) {
			t.Fatalf("%+v carries %d tiles, and an even spread %d", m, tiles, even)
		}
		smaller := m
		if m.slow > 0 && rapid.Bool().Draw(t, "fewer slow cores") {
			smaller.slow = rapid.IntRange(1, m.slow).Draw(t, "smaller")
		} else {
			smaller.cores = max(1, m.cores-rapid.IntRange(1, 4).Draw(t, "fewer"))
		}
		if fewer := smaller.carried(); fewer > tiles {
			t.Fatalf("%+v carries %d tiles, and the smaller %+v carries %d", m, tiles, smaller, fewer)
		}
	})
}

func TestTheLargestMachinesAreNotWasted(t *testing.T) {
	for _, m := range []machine{{numa: 8, cores: 16, threads: 2}, {numa: 2, cores: 128, threads: 1, interleaved: true}} {
		if tiles, even := m.carried(), m.evenSpread(); tiles != even {
			t.Errorf("%+v carries %d tiles, and an even spread %d", m, tiles, even)
		}
	}
}

// The model must be able to show the fault that the tests above look for.
func TestPinningByHeadCountWouldWasteAMachine(t *testing.T) {
	carried := func(cpus int) int {
		speeds, work, dealt := machine{numa: 1, cores: cpus, threads: 1}.speeds(), load{}, 0
		for tiles := 1; ; tiles++ {
			for _, spec := range tile(tiles) {
				work[fmt.Sprint(dealt%cpus)] += costs[spec.Role]
				dealt++
			}
			if !work.fits(speeds) {
				return tiles - 1
			}
		}
	}
	if small, large := carried(16), carried(20); small != 19 || large != 12 {
		t.Errorf("16 CPUs carry %d tiles, and 20 carry %d", small, large)
	}
}
