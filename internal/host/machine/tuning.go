package machine

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"tilemark/internal/study"
)

// Kilohertz is a CPU's frequency, as the kernel states it.
type Kilohertz int64

// Tuning is the power settings that a study asks for. What is zero is left alone.
type Tuning struct {
	Governor      string
	Turbo         *bool
	MaxFrequency  Kilohertz
	DeepestCState string
	// Root is where sysfs is, if not at /sys.
	Root string
}

// Changes reports whether it asks for anything.
func (t Tuning) Changes() bool { return t != Tuning{Root: t.Root} }

var frequency = regexp.MustCompile(`(?i)^(\d{1,7}(?:\.\d{1,6})?) *([kmg])hz$`)

// kilohertzPer gives the size of a unit of frequency by its prefix.
var kilohertzPer = map[string]float64{"k": 1, "m": 1e3, "g": 1e6}

// DecodeTuning reads a study's "platform.tuning".
func DecodeTuning(s study.Section) Tuning {
	var given struct {
		Governor      string `study:"governor"`
		Turbo         *bool  `study:"turbo"`
		MaxFrequency  string `study:"max_frequency"`
		DeepestCState string `study:"deepest_cstate"`
		Root          string `study:"sysfs"`
	}
	s.Decode(&given)
	t := Tuning{
		Governor: strings.ToLower(given.Governor), Turbo: given.Turbo,
		DeepestCState: given.DeepestCState, Root: given.Root,
	}
	if match := frequency.FindStringSubmatch(given.MaxFrequency); match != nil {
		number, _ := strconv.ParseFloat(match[1], 64) // the pattern has checked it
		t.MaxFrequency = Kilohertz(number*kilohertzPer[strings.ToLower(match[2])] + 0.5)
	}
	if at := s.Key("max_frequency"); at.Exists() && t.MaxFrequency == 0 {
		at.Faultf("%s must be a frequency such as 2.4GHz or 1800MHz", at)
	}
	if at := s.Key("sysfs"); at.Exists() && !filepath.IsAbs(t.Root) {
		at.Faultf("%s is a folder on the hosts, and must start with a slash", at)
	}
	return t
}

// setting is a file of sysfs, and a value for it.
type setting struct {
	Path  string `json:"path"`
	Value string `json:"value"`
}

func text(path string) string {
	content, _ := os.ReadFile(path) // what cannot be read offers nothing
	return strings.TrimSpace(string(content))
}

func (t Tuning) cpuDir() string { return filepath.Join(cmp.Or(t.Root, "/sys"), "devices/system/cpu") }

// entries returns the paths in a folder that are a prefix and a number, in the order of the numbers.
func entries(dir, prefix string) (paths []string) {
	all, _ := os.ReadDir(dir) // a folder that cannot be read offers nothing
	for _, entry := range all {
		number, ok := strings.CutPrefix(entry.Name(), prefix)
		if ok && number != "" && strings.Trim(number, "0123456789") == "" {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	slices.SortStableFunc(paths, func(a, b string) int { return len(a) - len(b) })
	return paths
}

// settings says what to write where, or why the host cannot do as asked.
// Turbo comes before the frequency, whose range it moves.
func (t Tuning) settings() ([]setting, error) {
	var all []setting
	var errs []error
	for _, part := range []func() ([]setting, error){t.governor, t.turbo, t.frequency, t.cStates} {
		settings, err := part()
		all = append(all, settings...)
		errs = append(errs, err)
	}
	return all, errors.Join(errs...)
}

var errNoScaling = errors.New("its kernel does not control the CPUs' frequency, " +
	"as in most virtual machines and under some firmware settings")

// policies returns the folders of the cpufreq policies, without those whose CPUs are offline.
func (t Tuning) policies() ([]string, error) {
	offline := func(dir string) bool { return text(dir+"/scaling_governor") == "" }
	policies := slices.DeleteFunc(entries(t.cpuDir()+"/cpufreq", "policy"), offline)
	if len(policies) == 0 {
		return nil, errNoScaling
	}
	return policies, nil
}

func (t Tuning) governor() (settings []setting, _ error) {
	if t.Governor == "" {
		return nil, nil
	}
	policies, err := t.policies()
	for _, policy := range policies {
		offered := strings.Fields(text(policy + "/scaling_available_governors"))
		if !slices.Contains(offered, t.Governor) {
			return nil, fmt.Errorf("it has no governor %q, only %s", t.Governor, strings.Join(offered, ", "))
		}
		settings = append(settings, setting{policy + "/scaling_governor", t.Governor})
	}
	return settings, err
}

// digit returns a switch's value as sysfs takes it.
func digit(on bool) string {
	if on {
		return "1"
	}
	return "0"
}

func (t Tuning) turbo() ([]setting, error) {
	switch off, on := t.cpuDir()+"/intel_pstate/no_turbo", t.cpuDir()+"/cpufreq/boost"; {
	case t.Turbo == nil:
		return nil, nil
	case text(off) != "":
		return []setting{{off, digit(!*t.Turbo)}}, nil
	case text(on) != "":
		return []setting{{on, digit(*t.Turbo)}}, nil
	}
	return nil, errors.New("its kernel has no switch for turbo")
}

func (t Tuning) frequency() (settings []setting, _ error) {
	if t.MaxFrequency == 0 {
		return nil, nil
	}
	policies, err := t.policies()
	for _, policy := range policies {
		lowest, _ := strconv.ParseInt(text(policy+"/cpuinfo_min_freq"), 10, 64)
		highest, unknown := strconv.ParseInt(text(policy+"/cpuinfo_max_freq"), 10, 64)
		if unknown == nil && (int64(t.MaxFrequency) < lowest || int64(t.MaxFrequency) > highest) {
			return nil, fmt.Errorf("its CPUs run at %d to %d MHz, and not at %d",
				lowest/1000, highest/1000, t.MaxFrequency/1000)
		}
		settings = append(settings, setting{policy + "/scaling_max_freq", strconv.FormatInt(int64(t.MaxFrequency), 10)})
	}
	return settings, err
}

func (t Tuning) cStates() (settings []setting, _ error) {
	if t.DeepestCState == "" {
		return nil, nil
	}
	for _, cpu := range entries(t.cpuDir(), "cpu") {
		var names []string
		deeper := "0"
		for _, state := range entries(cpu+"/cpuidle", "state") {
			settings = append(settings, setting{state + "/disable", deeper})
			names = append(names, text(state+"/name"))
			if strings.EqualFold(text(state+"/name"), t.DeepestCState) {
				deeper = "1"
			}
		}
		if names != nil && deeper == "0" {
			return nil, fmt.Errorf("it has no C-state %q, only %s", t.DeepestCState, strings.Join(names, ", "))
		}
	}
	if settings == nil {
		return nil, errors.New("its kernel does not control the CPUs' C-states")
	}
	return settings, nil
}
