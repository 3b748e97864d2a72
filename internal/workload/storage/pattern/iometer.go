package pattern

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"tilemark/internal/node"
)

// idleSpec is the access specification of a worker that sits a test out.
const idleSpec = "Idle"

// readIometer makes a test of each place in the workers' lists of access specifications, as Iometer does.
func (f *File) readIometer(text string) error {
	file, err := parseICF(text)
	if err != nil {
		return err
	}
	for _, w := range f.chooseWorkers(file) {
		outstanding, err := f.readWorker(w)
		if err != nil {
			return err
		}
		for test, name := range w.specs {
			if test == len(f.Patterns) {
				f.Patterns = append(f.Patterns, Pattern{})
			}
			at := slices.IndexFunc(file.specs, func(s *accessSpec) bool { return strings.EqualFold(s.name, name) })
			if at < 0 && strings.EqualFold(name, idleSpec) {
				continue
			} else if at < 0 {
				return fmt.Errorf("a worker is assigned the access specification %q, "+
					"which the file does not define", name)
			}
			stream, err := f.streamOf(file.specs[at])
			if err != nil {
				return err
			}
			p := &f.Patterns[test]
			stream.Outstanding = outstanding
			p.Name = cmp.Or(p.Name, name)
			p.Streams = append(p.Streams, slices.Repeat([]Stream{stream}, max(1, len(w.targets)))...)
		}
	}
	f.Patterns = slices.DeleteFunc(f.Patterns, func(p Pattern) bool { return len(p.Streams) == 0 })
	return f.readSetup(file.setup)
}

// chooseWorkers returns the first manager's workers that Iometer would run, or else the likeliest stand-in.
func (f *File) chooseWorkers(file *icf) (chosen []*icfWorker) {
	var untargeted []*icfWorker
	for _, workers := range file.managers {
		var active []*icfWorker
		for _, w := range workers {
			switch {
			case len(w.specs) == 0:
			case w.kind != "DISK":
				f.unhonoured("its network workers are left out")
			case len(w.targets) == 0:
				untargeted = append(untargeted, w)
			default:
				active = append(active, w)
			}
		}
		if chosen == nil {
			chosen = active
		} else if active != nil {
			f.unhonoured("only its first manager is used, on every worker node " +
				"(set workload.workers to have more of those)")
		}
	}
	if chosen != nil {
		return chosen
	} else if untargeted != nil {
		f.unhonoured("no worker has a target, so the first that has an access specification is used")
		return untargeted[:1]
	}
	var all, byDefault []string
	for _, spec := range file.specs {
		all = append(all, spec.name)
		if slices.Contains([]string{"ALL", "DISK", "1", "2"}, spec.assignment) {
			byDefault = append(byDefault, spec.name)
		}
	}
	if byDefault != nil {
		f.unhonoured("no worker is assigned anything, " +
			"so the access specifications that are assigned by default run in turn, with 1 outstanding I/O")
		return []*icfWorker{{specs: byDefault}}
	} else if all != nil {
		f.unhonoured("no worker is assigned anything, so all access specifications run in turn, with 1 outstanding I/O")
	}
	return []*icfWorker{{specs: all}}
}

// readWorker notes a worker's settings, and returns its number of outstanding I/Os on each target.
func (f *File) readWorker(w *icfWorker) (int, error) {
	outstanding, badQueue := w.queue.number(0, "the number of outstanding I/Os", 1, 1, MostOutstanding)
	sectors, badSize := w.extent.number(0, "the disk's maximum size", 0, 0, 1<<40)
	f.Size = max(f.Size, node.Bytes(sectors)*Sector)
	for _, target := range w.targets {
		f.unhonoured("the target %q is not touched", target)
	}
	if strings.EqualFold(w.queue.field(1), "ENABLED") {
		f.unhonoured("the test of the connection rate is left out")
	}
	if strings.EqualFold(w.queue.field(3), "ENABLED") {
		f.unhonoured("the study's seed replaces its fixed seed")
	}
	if cmp.Or(w.extent.field(1), "0") != "0" {
		f.unhonoured("its starting sector is not used")
	}
	if cmp.Or(w.extent.field(2), "2") != "2" {
		f.unhonoured("the data written is fully random, and not its data pattern")
	}
	return int(outstanding), errors.Join(badQueue, badSize)
}

// access is one line of an access specification. Shares are fractions.
type access struct {
	size, align         node.Bytes
	share, read, random float64
}

func (f *File) accessOf(spec *accessSpec, r row) (a access, err error) {
	number := func(place int, what string, highest int64) float64 {
		n, bad := r.number(place, what, 0, 0, highest)
		err = cmp.Or(err, bad)
		return float64(n)
	}
	if r.field(3) == "" {
		return a, fmt.Errorf("line %d: an access specification needs a size, "+
			"and its shares of the I/Os, of reads and of random I/Os", r.line)
	}
	a = access{
		size:   node.Bytes(number(0, "the size", math.MaxUint32)),
		share:  number(1, "the share", 100) / 100,
		read:   number(2, "the share of reads", 100) / 100,
		random: number(3, "the random share", 100) / 100,
		align:  node.Bytes(number(6, "the alignment", math.MaxUint32)),
	}
	if number(4, "the delay", math.MaxUint32) > 0 {
		f.unhonoured("%q runs without its delay between bursts", spec.name)
	}
	if number(7, "the reply size", math.MaxUint32) > 0 {
		f.unhonoured("%q runs without its replies", spec.name)
	}
	if bad := CheckBlock(a.size); err == nil && bad != nil {
		err = fmt.Errorf("line %d: %w", r.line, bad)
	}
	return a, err
}

// streamOf splits the lines into reads and writes, which is how fio takes them.
func (f *File) streamOf(spec *accessSpec) (s Stream, _ error) {
	var lines []access
	var sum, reads float64
	for _, r := range spec.lines {
		a, err := f.accessOf(spec, r)
		if err != nil {
			return s, err
		} else if a.share > 0 {
			lines = append(lines, a)
			sum += a.share
			reads += a.share * a.read
		}
	}
	if math.Abs(sum-1) > 1e-6 {
		return s, fmt.Errorf("the shares of %q add up to %.0f%%, and not 100%%", spec.name, 100*sum)
	}
	var exactReads, exactWrites bool
	s.Read = int(math.Round(100 * reads))
	s.Reads, exactReads = sideOf(lines, func(a access) float64 { return a.read })
	s.Writes, exactWrites = sideOf(lines, func(a access) float64 { return 1 - a.read })
	if !exactReads || !exactWrites || math.Abs(100*reads-float64(s.Read)) > 1e-6 {
		f.unhonoured("the shares of %q are rounded to whole per cents", spec.name)
	}
	differs := func(a access) bool { return a.random != lines[0].random && a.size != lines[0].size }
	if slices.ContainsFunc(lines, differs) {
		f.unhonoured("%q has the right random share in all, but not for each block size", spec.name)
	}
	align := lines[0].align
	if slices.ContainsFunc(lines, func(a access) bool { return a.align != align }) || CheckBlock(align) != nil {
		misaligned := func(a access) bool {
			return a.random > 0 && cmp.Or(a.align, Sector) != s.sides()[0].Sizes[0].Bytes
		}
		if slices.ContainsFunc(lines, misaligned) {
			f.unhonoured("%q is aligned to its smallest block size, and not as it says (0 means to sectors)", spec.name)
		}
	} else {
		s.Options = []string{fmt.Sprintf("blockalign=%d", align)}
	}
	return s, nil
}

// sideOf weighs each line by its part in the side. A side that has no I/O takes them as they are.
func sideOf(lines []access, part func(access) float64) (side Side, exact bool) {
	if !slices.ContainsFunc(lines, func(a access) bool { return part(a) > 0 }) {
		part = func(access) float64 { return 1 }
	}
	var sizes []node.Bytes
	var weights []float64
	var sum, random float64
	for _, a := range lines {
		weight := a.share * part(a)
		sizes = append(sizes, a.size)
		weights = append(weights, weight)
		sum += weight
		random += weight * a.random
	}
	side.Sizes, exact = wholeShares(sizes, weights)
	side.Random = int(math.Round(100 * random / sum))
	return side, exact
}

func (f *File) readSetup(setup map[string][]string) error {
	var run time.Duration
	for _, field := range setup["run time"] {
		n, _ := strconv.Atoi(field)
		run = 60*run + time.Duration(n)*time.Second
	}
	if run > 0 {
		f.unhonoured("the window is the study's, and not its run time (set timing.measure to %.0fs for that)",
			run.Seconds())
	}
	if ramp := strings.Join(setup["ramp up time (s)"], ""); cmp.Or(ramp, "0") != "0" {
		f.unhonoured("warm-up until the rate is steady replaces its ramp of %s s", ramp)
	}
	switch kind := strings.ToUpper(strings.Join(setup["test type"], " ")); kind {
	case "", "NORMAL":
	case "CYCLE_OUTSTANDING_IOS":
		return f.readCycle(setup["queue depth cycling"])
	default:
		f.unhonoured("its test type %s is run as NORMAL (workload.workers and workload.outstanding take lists)", kind)
	}
	return nil
}

func (f *File) readCycle(fields []string) error {
	var first, last, step int
	var kind string
	_, err := fmt.Sscan(strings.Join(fields, " "), &first, &last, &step, &kind)
	doubling := strings.EqualFold(kind, "EXPONENTIAL")
	badRange := first < 1 || last < first || last > MostOutstanding
	badStep := step < 1 || step > MostOutstanding || doubling && step < 2
	if err != nil || badRange || badStep {
		return fmt.Errorf("its queue depth cycling, %q, is no rising series up to %d",
			strings.Join(fields, " "), MostOutstanding)
	}
	for depth := first; depth <= last; {
		f.Outstanding = append(f.Outstanding, depth)
		if doubling {
			depth *= step
		} else {
			depth += step
		}
	}
	return nil
}
