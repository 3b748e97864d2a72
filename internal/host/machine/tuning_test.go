package machine

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// sysfs is that of a machine with two CPUs, and so many C-states that their folders do not sort by name.
func sysfs(t *testing.T) (tuning Tuning, changes func() map[string]string) {
	tuning = Tuning{Root: t.TempDir(), Governor: "performance", Turbo: new(false), MaxFrequency: 2_000_000, DeepestCState: "c9"}
	files := map[string]string{"intel_pstate/no_turbo": "0"}
	for cpu := range 2 {
		for name, value := range map[string]string{
			"scaling_governor": "powersave", "scaling_available_governors": "performance powersave",
			"scaling_max_freq": "3000000", "cpuinfo_min_freq": "800000", "cpuinfo_max_freq": "3000000",
		} {
			files[fmt.Sprintf("cpufreq/policy%d/%s", cpu, name)] = value
		}
	}
	for state := range 11 {
		files[fmt.Sprintf("cpu0/cpuidle/state%d/name", state)], files[fmt.Sprintf("cpu0/cpuidle/state%d/disable", state)] = fmt.Sprint("C", state), "0"
	}
	files["cpu0/cpuidle/state2/disable"] = "1"
	for name, value := range files {
		path := filepath.Join(tuning.cpuDir(), name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(value+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return tuning, func() map[string]string {
		changed := map[string]string{}
		for name, value := range files {
			if now := text(filepath.Join(tuning.cpuDir(), name)); now != value {
				changed[name] = now
			}
		}
		return changed
	}
}

func order(t *testing.T, l *Local, action Action, tuning Tuning) bool {
	t.Helper()
	leftover, err := l.Tune(t.Context(), Order{action, tuning})
	if err != nil {
		t.Fatal(err)
	}
	return leftover
}

func TestSettingsAreMadeAndPutBack(t *testing.T) {
	tuning, changes := sysfs(t)
	var l Local
	if order(t, &l, Check, tuning); len(changes()) > 0 {
		t.Error(changes())
	}
	order(t, &l, Apply, tuning)
	if want := map[string]string{
		"cpufreq/policy0/scaling_governor": "performance", "cpufreq/policy1/scaling_governor": "performance", "intel_pstate/no_turbo": "1",
		"cpufreq/policy0/scaling_max_freq": "2000000", "cpufreq/policy1/scaling_max_freq": "2000000",
		"cpu0/cpuidle/state2/disable": "0", "cpu0/cpuidle/state10/disable": "1",
	}; !maps.Equal(changes(), want) {
		t.Error(changes())
	}
	if order(t, &l, Restore, tuning); len(changes()) > 0 || order(t, &l, Find, tuning) {
		t.Error(changes())
	}
}

func TestARunAfterACrashPutsBackTheFirstValues(t *testing.T) {
	tuning, changes := sysfs(t)
	var dead, next Local
	order(t, &dead, Apply, tuning)
	dead.journal.Close()
	if !order(t, &next, Apply, Tuning{Root: tuning.Root, Turbo: new(false)}) || len(changes()) != 1 {
		t.Error(changes())
	}
	if order(t, &next, Restore, tuning); len(changes()) > 0 {
		t.Error(changes())
	}
}

func TestAFailureLeavesNothingChanged(t *testing.T) {
	for says, spoil := range map[string]func(*Tuning){
		"800 to 3000 MHz":        func(tuning *Tuning) { tuning.MaxFrequency = 4_000_000 },
		`no C-state "C99", only`: func(tuning *Tuning) { tuning.DeepestCState = "C99" },
		// A file that takes a value and does not keep it, as under firmware that overrules the kernel.
		"is still": func(tuning *Tuning) {
			state := filepath.Join(tuning.cpuDir(), "cpu0/cpuidle/state11")
			if err := os.Mkdir(state, 0o700); err != nil || os.Symlink(os.DevNull, state+"/disable") != nil {
				t.Fatal(err)
			}
		},
	} {
		tuning, changes := sysfs(t)
		spoil(&tuning)
		if _, err := new(Local).Tune(t.Context(), Order{Apply, tuning}); err == nil || !strings.Contains(err.Error(), says) || len(changes()) > 0 {
			t.Errorf("%v; changed %v", err, changes())
		}
	}
}
