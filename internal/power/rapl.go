package power

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"tilemark/internal/record"
	"tilemark/internal/study"
)

const (
	// zoneCeiling is more than any package or its memory draws.
	zoneCeiling record.Watts = 2000
	// zoneFloor is what a zone that has only been idle may draw at any moment.
	zoneFloor   record.Watts = 100
	peakSpan                 = 200 * time.Millisecond
	fastestPace              = 10 * time.Millisecond
)

var (
	// The same package appears again as intel-rapl-mmio.
	zoneFolder = regexp.MustCompile(`^intel-rapl(:[0-9a-f]+)+$`)
	// core and uncore are parts of a package, and psys holds it.
	zoneName  = regexp.MustCompile(`^(package-\d+(-die-\d+)?|dram)$`)
	globMarks = regexp.MustCompile(`[*?[\\]`)
)

func decodeRAPL(at study.Section, keys *common) opener {
	given := struct {
		common
		Root string `study:"root"`
	}{*keys, "/sys/class/powercap"}
	given.Covers = record.CoversCPU
	at.Decode(&given)
	if given.Covers != record.CoversCPU {
		at.Key("covers").Faultf("RAPL measures only processors and memory, so it covers cpu; remove this key")
	}
	if !path.IsAbs(given.Root) {
		at.Key("root").Faultf("%s must be an absolute path on the meter's host", at.Key("root"))
	}
	*keys = given.common
	return func(c Config, filesOf func(Config) (Files, error)) (instrument, error) {
		files, err := filesOf(c)
		if err != nil {
			return nil, err
		}
		r := &rapl{files: files, host: c.Host, root: path.Clean(given.Root), every: c.interval()}
		r.safePace.Store(int64(r.every))
		return poll(c, r), nil
	}
}

type microjoules uint64

func (u microjoules) joules() record.Joules { return record.Joules(u) / 1e6 }

func (u microjoules) over(d time.Duration) record.Watts {
	return record.Watts(float64(u.joules()) / d.Seconds())
}

// lasts is how long some power takes to use the energy.
func (u microjoules) lasts(w record.Watts) time.Duration {
	return time.Duration(min(float64(u.joules())/float64(w), 1e6) * float64(time.Second))
}

type zone struct {
	name, file string
	// The counter wraps at limit. used has the wraps undone, and reported is what it was at the last reading.
	limit, count, used, reported microjoules
	// peak is the highest power in any span so far, or 0 before the first has ended.
	peak   record.Watts
	recent microjoules
	span   time.Duration
}

type rapl struct {
	files Files
	host  string
	root  string
	every time.Duration
	// safePace is read while a call that hangs may still be finding the zones.
	safePace atomic.Int64

	zones []*zone
	// looked and reported are zero until a step's first look and reading.
	looked, reported time.Time
	// lost says why the energy since the last reading is not known.
	lost error
}

// escapeGlob escapes a name, so that a glob pattern matches it as it is.
func escapeGlob(name string) string { return globMarks.ReplaceAllString(name, `\$0`) }

func (r *rapl) fetch(ctx context.Context, patterns ...string) (map[string]string, error) {
	contents, err := r.files(ctx, patterns...)
	if err == nil {
		return contents, nil
	}
	// An error from another host has kept only its words.
	if errors.Is(err, fs.ErrPermission) || strings.Contains(strings.ToLower(err.Error()), "permission denied") {
		return nil, permanentf("%w; Linux lets only root read RAPL's counters, unless energy_uj is made readable", err)
	}
	return contents, err
}

// zonePatterns are the places under the root in which a zone's folder may lie.
var zonePatterns = []string{
	"intel-rapl:*", "intel-rapl:*/intel-rapl:*", "intel-rapl/intel-rapl:*", "intel-rapl/intel-rapl:*/intel-rapl:*",
}

func (r *rapl) findZones(ctx context.Context) error {
	var patterns []string
	for _, folder := range zonePatterns {
		dir := path.Join(escapeGlob(r.root), folder)
		patterns = append(patterns, path.Join(dir, "name"), path.Join(dir, "max_energy_range_uj"))
	}
	contents, err := r.fetch(ctx, patterns...)
	if err != nil {
		return err
	}
	var zones []*zone
	seen := map[string]bool{}
	pace := r.every
	for _, file := range slices.Sorted(maps.Keys(contents)) {
		folder, name := path.Dir(file), strings.TrimSpace(contents[file])
		id := path.Base(folder)
		if path.Base(file) != "name" || seen[id] || !zoneFolder.MatchString(id) || !zoneName.MatchString(name) {
			continue
		}
		limit, ok := parseCount(contents[path.Join(folder, "max_energy_range_uj")])
		if !ok || limit == 0 {
			return permanentf("%s has no max_energy_range_uj, so its wraps cannot be undone", folder)
		}
		seen[id] = true
		zones = append(zones, &zone{name: name, file: path.Join(folder, "energy_uj"), limit: limit})
		pace = min(pace, limit.lasts(2*zoneCeiling))
	}
	if !slices.ContainsFunc(zones, func(z *zone) bool { return z.name != "dram" }) {
		return permanentf("%s has no RAPL zone of a package; "+
			"a virtual machine has none, and a host may need `modprobe intel_rapl_msr`", r.root)
	}
	r.zones = zones
	r.safePace.Store(int64(max(pace, fastestPace)))
	return nil
}

func parseCount(text string) (microjoules, bool) {
	n, err := strconv.ParseUint(strings.TrimSpace(text), 10, 64)
	return microjoules(n), err == nil
}

func (r *rapl) counts(ctx context.Context) ([]microjoules, error) {
	var patterns []string
	for _, z := range r.zones {
		patterns = append(patterns, escapeGlob(z.file))
	}
	contents, err := r.fetch(ctx, patterns...)
	if err != nil {
		return nil, err
	}
	var counts []microjoules
	for _, z := range r.zones {
		text, found := contents[z.file]
		if !found {
			return nil, permanentf("%s is missing", z.file)
		}
		count, ok := parseCount(text)
		if !ok || count > z.limit {
			return nil, fmt.Errorf("%s holds %.30q, which is no count within its range",
				z.file, strings.TrimSpace(text))
		}
		counts = append(counts, count)
	}
	return counts, nil
}

func (r *rapl) look(ctx context.Context) error {
	if r.zones == nil {
		if err := r.findZones(ctx); err != nil {
			return err
		}
	}
	counts, err := r.counts(ctx)
	if err != nil {
		return err
	}
	now := time.Now()
	for i, z := range r.zones {
		if !r.looked.IsZero() {
			r.lost = cmp.Or(z.advance(counts[i], now.Sub(r.looked)), r.lost)
		}
		z.count = counts[i]
	}
	r.looked = now
	return nil
}

func (z *zone) advance(count microjoules, after time.Duration) error {
	used := count - z.count
	if count < z.count {
		used = z.limit - z.count + count
	}
	// The counter cannot show a whole wrap, so the time must be too short for one, at well over the power seen so far.
	likely := zoneCeiling / 4
	if z.peak > 0 {
		likely = max(1.5*z.peak, zoneFloor)
	}
	if after >= z.limit.lasts(likely) {
		return fmt.Errorf("the counter of %s went unread for %v, in which a wrap may have been missed",
			z.name, after.Round(time.Millisecond))
	}
	if used.over(max(after, time.Second)) > zoneCeiling {
		return fmt.Errorf("the counter of %s jumped by %.0f J", z.name, used.joules())
	}
	z.used += used
	z.recent += used
	z.span += after
	if z.span >= peakSpan {
		z.peak = max(z.peak, z.recent.over(z.span))
		z.recent, z.span = 0, 0
	}
	return nil
}

func (r *rapl) read(ctx context.Context) (record.Reading, error) {
	if err := r.look(ctx); err != nil {
		// A second try is cheap, and a lost reading costs two intervals.
		if err = r.look(ctx); err != nil {
			return record.Reading{}, err
		}
	}
	var sum record.Joules
	lost, since := r.lost, r.looked.Sub(r.reported)
	for _, z := range r.zones {
		// Some processors list memory that they do not measure.
		unmeasured := z.name == "dram" && z.used == 0
		if lost == nil && !r.reported.IsZero() && since >= r.every/2 && z.used == z.reported && !unmeasured {
			lost = fmt.Errorf("the counter of %s stood still", z.name)
		}
		z.reported = z.used
		sum += z.used.joules()
	}
	r.lost = nil
	r.reported = r.looked
	return record.Reading{Joules: &sum}, lost
}

// origin leaves out memory that the processor lists and does not measure, once a step has shown that.
func (r *rapl) origin() origin {
	moved := slices.ContainsFunc(r.zones, func(z *zone) bool { return z.used > 0 })
	var names []string
	for _, z := range r.zones {
		if z.used > 0 || !moved {
			names = append(names, z.name)
		}
	}
	return origin{source: "the RAPL zones " + strings.Join(names, ", "), place: r.host + ":" + r.root}
}

func (r *rapl) forget() { r.looked, r.reported, r.lost = time.Time{}, time.Time{}, nil }

// glance reads the counters between readings.
// It ignores a failure, since the next look knows how long they went unread.
func (r *rapl) glance(ctx context.Context) { _ = r.look(ctx) }

func (r *rapl) pace() time.Duration { return time.Duration(r.safePace.Load()) }
