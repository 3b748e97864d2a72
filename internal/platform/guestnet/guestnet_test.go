package guestnet

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"tilemark/internal/platform"
	"tilemark/internal/study"
)

// controller returns a function that starts the allocator of another run, with one cache for all.
func controller(t *testing.T) func(*Static) *Allocator {
	store := seriesStore(filepath.Join(t.TempDir(), "macs"))
	return func(static *Static) *Allocator {
		a := New(static)
		a.store = store
		return a
	}
}

func assign(t *testing.T, a *Allocator, id string) *Assignment {
	t.Helper()
	assigned, err := a.Assign(id, "", 1)
	if err != nil {
		t.Fatal(err)
	}
	return assigned
}

func expectExhausted(t *testing.T, err error, words string) {
	t.Helper()
	limit, ok := errors.AsType[*platform.Limit](err)
	if !ok || limit.Topic != platform.Addresses || !strings.Contains(err.Error(), words) {
		t.Errorf("the error is %v", err)
	}
}

func TestStepsAndRunsUseNoMoreMACsThanGuestsAtOnce(t *testing.T) {
	start, seen := controller(t), map[string]bool{}
	for run := range 3 {
		a := start(nil)
		if expected := a.MACs("", 4); run > 0 && !maps.Equal(expected, seen) {
			t.Errorf("run %d expects %v, and the leases are for %v", run, expected, seen)
		}
		for step := range 3 {
			var names []string
			for n := range 4 {
				names = append(names, fmt.Sprint("guest", run, step, n))
				seen[assign(t, a, names[n]).MACs[0]] = true
			}
			for _, name := range names {
				a.Release(name)
			}
		}
	}
	if len(seen) != 4 {
		t.Errorf("4 guests at once had %d MAC addresses", len(seen))
	}
}

func TestLiveRunsShareNoMAC(t *testing.T) {
	start := controller(t)
	earlier := start(nil)
	assign(t, earlier, "a")
	earlier.Release("a")
	macs := make([]string, 32)
	var starting sync.WaitGroup
	for i := range macs {
		starting.Go(func() {
			assigned, _ := start(nil).Assign("a", "", 1) // only static addresses run out
			macs[i] = assigned.MACs[0]
		})
	}
	starting.Wait()
	// None of those has ended, as if they had been killed and their guests ran on.
	macs = append(macs, assign(t, start(nil), "a").MACs[0], assign(t, earlier, "a").MACs[0])
	if distinct := slices.Compact(slices.Sorted(slices.Values(macs))); len(distinct) != len(macs) {
		t.Errorf("%d guests have %d MAC addresses", len(macs), len(distinct))
	}
}

func TestACopiedCacheGivesAnotherMachineOtherMACs(t *testing.T) {
	here, original := series("s").mac("", 0, 0), thisMachine
	defer func() { thisMachine = original }()
	thisMachine = func() string { return "another" }
	if series("s").mac("", 0, 0) == here {
		t.Error("two machines have the same MAC address")
	}
}

func TestCardsAndScopesHaveMACsOfTheirOwn(t *testing.T) {
	a := controller(t)(nil)
	first, _ := a.Assign("first", "host a", 2)
	second, _ := a.Assign("second", "host b", 2)
	if len(slices.Compact(slices.Sorted(slices.Values(slices.Concat(first.MACs, second.MACs))))) != 4 {
		t.Errorf("the guests have %v and %v", first.MACs, second.MACs)
	}
	if !a.MACs("host b", 1)[second.MACs[0]] {
		t.Error("one host's guests use up the slots of another")
	}
}

func TestStepsKeepTheirMACsWithoutACache(t *testing.T) {
	a := New(nil)
	a.store = seriesStore(filepath.Join(os.DevNull, "macs"))
	first := assign(t, a, "a").MACs[0]
	a.Release("a")
	if second := assign(t, a, "b").MACs[0]; second != first {
		t.Errorf("the MAC address changed from %s to %s", first, second)
	}
}

var three = &Static{Range: "192.0.2.10 - 192.0.2.12", Prefix: 24, Gateway: "192.0.2.1"}

func TestStaticAddressesRunOutAndComeBack(t *testing.T) {
	a := controller(t)(three)
	for i, name := range []string{"a", "b", "c"} {
		assigned := assign(t, a, name)
		if want := fmt.Sprintf("192.0.2.1%d/24 192.0.2.1 192.0.2.1 %s", i, assigned.MACs[0]); assigned.Offer() != want {
			t.Errorf("the offer is %q, want %q", assigned.Offer(), want)
		}
	}
	_, err := a.Assign("d", "", 1)
	expectExhausted(t, err, "all 3 addresses of platform.static_addresses.range")
	if offer := assign(t, a, "c").Offer(); !strings.HasPrefix(offer, "192.0.2.12/") {
		t.Errorf("a second attempt is offered %q", offer)
	}
	a.Release("b")
	if offer := assign(t, a, "d").Offer(); !strings.HasPrefix(offer, "192.0.2.11/") {
		t.Errorf("the offer is %q", offer)
	}
	if a.CheckStatic(3)[0].Severity != platform.OK || a.CheckStatic(4)[0].Severity != platform.Blocker {
		t.Errorf("3 guests: %v; 4 guests: %v", a.CheckStatic(3), a.CheckStatic(4))
	}
}

func TestAnOccupiedAddressIsPassedOver(t *testing.T) {
	a := controller(t)(three)
	first, second := assign(t, a, "a"), assign(t, a, "b")
	var offers []string
	send := func(offer string) error {
		offers = append(offers, offer)
		return nil
	}
	for range 2 { // the answer stays until the guest has probed the next address
		if err := first.Renegotiate("occupied 192.0.2.10\n", send); err != nil {
			t.Fatal(err)
		}
	}
	if len(offers) != 1 || !strings.HasPrefix(offers[0], "192.0.2.12/") ||
		first.Took("took 192.0.2.10") || !first.Took("took 192.0.2.12\n") {
		t.Errorf("the offers were %q", offers)
	}
	finding := a.CheckStatic(3)[0]
	if finding.Severity != platform.Blocker || !strings.Contains(finding.Message, "others hold 1") {
		t.Error(finding)
	}
	expectExhausted(t, second.Renegotiate("occupied 192.0.2.11", send), "2 of them by other machines")
}

func TestAGuestWithoutAnAddressSaysWhy(t *testing.T) {
	script, err := os.ReadFile("../../appliance/files/network.sh")
	if err != nil {
		t.Fatal(err)
	}
	noDHCP := platform.State{Exit: "exited with status 1", Log: script} // which has the appliance's own words
	start := controller(t)
	dynamic, static := assign(t, start(nil), "a"), assign(t, start(three), "a")
	expectExhausted(t, dynamic.Ended(noDHCP), "set platform.static_addresses")
	for _, err := range []error{static.Ended(noDHCP), static.Verify("192.0.2.77")} {
		if !errors.Is(err, platform.ErrSetup) || !strings.Contains(err.Error(), "platform.image") {
			t.Errorf("an image that ignores the offer gave %v", err)
		}
	}
	if err := errors.Join(dynamic.Verify("192.0.2.77"), static.Verify("192.0.2.10"), static.Verify("")); err != nil {
		t.Error(err)
	}
	if _, limit := errors.AsType[*platform.Limit](dynamic.Ended(platform.State{Log: []byte("panic")})); limit {
		t.Error("a crash passes for a limit of the setup")
	}
}

func TestStaticAddressesAreValidated(t *testing.T) {
	for keys, want := range map[string]string{
		"range: 10.0.0.2-10.0.3.254, prefix: 22, gateway: 10.0.0.1": "",
		"range: 10.0.0.2-10.0.0.2, prefix: 24":                      "",
		"prefix: 24":                                                `needs the key "range"`,
		"range: 10.0.0.2-10.0.0.9":                                  `needs the key "prefix"`,
		"range: 10.0.0.2-10.0.0.9, prefix: 31":                      "prefix must be",
		"range: 10.0.0.0/24, prefix: 24":                            "such as 10.0.0.10-10.0.0.99",
		"range: 'fd00::1-fd00::9', prefix: 24":                      "IPv4",
		"range: 10.0.0.9-10.0.0.2, prefix: 24":                      "ends before it starts",
		"range: 10.0.0.0-10.0.0.9, prefix: 24":                      "within 10.0.0.1-10.0.0.254",
		"range: 10.0.0.2-10.0.0.255, prefix: 24":                    "within 10.0.0.1-10.0.0.254",
		"range: 10.0.0.2-10.0.0.9, prefix: 24, gateway: 10.0.1.1":   "in the guests' subnet 10.0.0.0/24",
		"range: 10.0.0.2-10.0.0.9, prefix: 24, gateway: 'x; y'":     "in the guests' subnet 10.0.0.0/24",
		"range: 10.0.0.2-10.0.0.9, prefix: 24, gateway: 10.0.0.5":   "leave it out of the range",
	} {
		text := "workload: {kind: none}\nplatform: {kind: any, static_addresses: {" + keys + "}}"
		doc, err := study.Read(study.Source{Name: "s.yaml", Text: []byte(text)}, study.Options{})
		if err != nil {
			t.Fatal(err)
		}
		var settings struct {
			Static *Static `study:"static_addresses"`
		}
		section := doc.Study.Platform.Settings
		section.Decode(&settings)
		settings.Static.Validate(section.Key("static_addresses"))
		if err := doc.Err(); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", keys, err, want)
		}
	}
}
