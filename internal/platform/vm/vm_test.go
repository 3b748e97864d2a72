package vm_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"tilemark/internal/node"
	"tilemark/internal/platform"
)

var errInjected = errors.New("injected")

func TestAFailedOrCancelledStepLeavesNoGuest(t *testing.T) {
	for _, loader := range []bool{false, true} {
		whole := newHypervisor(t)
		whole.loader = loader
		if _, err := whole.create(t.Context(), "a"); err != nil {
			t.Fatal(err)
		}
		for n, step := range whole.steps {
			for _, fault := range []error{errInjected, context.Canceled} {
				t.Run(fmt.Sprintf("loader %v, step %d (%s), %v", loader, n, step, fault), func(t *testing.T) {
					h := newHypervisor(t)
					h.loader = loader
					failStep(t, h, n, fault)
				})
			}
		}
	}
}

// failStep fails or cancels the nth step of a guest's creation, and then tries again.
func failStep(t *testing.T, h *hypervisor, n int, fault error) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	h.before = func(string) error {
		if len(h.steps) != n+1 {
			return nil
		}
		if errors.Is(fault, context.Canceled) {
			cancel()
			return nil
		}
		return fault
	}
	if created, err := h.create(ctx, "a"); created != nil || !errors.Is(err, fault) {
		t.Fatalf("Create = %v, %v", created, err)
	}
	if left := slices.Concat(h.ids(kindGuest), h.ids(kindSeed)); len(left) > 0 {
		t.Errorf("it left %v", left)
	}
	if _, err := h.create(t.Context(), "a"); err != nil {
		t.Errorf("the next try failed: %v", err)
	}
	if seeds := h.ids(kindSeed); len(seeds) > 0 {
		t.Errorf("a running guest still has its seed: %v", seeds)
	}
}

func TestDestroyingAllThatIsListedEndsTheLease(t *testing.T) {
	h := newHypervisor(t)
	if _, err := h.create(t.Context(), "a"); err != nil {
		t.Fatal(err)
	}
	listed, _ := h.List(t.Context())
	if got := fmt.Sprint(listed); got != "[guest tilemark-r-a template image lease tilemark-r]" {
		t.Errorf("List = %s", got)
	}
	for _, r := range listed {
		if !r.Live || h.State("r") == "" {
			t.Errorf("the run has ended before its %v is destroyed", r)
		}
		if err := h.Destroy(t.Context(), r); err != nil {
			t.Error(err)
		}
	}
	if _, err := h.create(t.Context(), "b"); err == nil || len(h.resources) > 0 {
		t.Errorf("after the run's end, Create returned %v, and there is %v", err, h.resources)
	}
}

func TestRemovingAGuestAgainSparesItsSuccessor(t *testing.T) {
	h := newHypervisor(t)
	first, err := h.create(t.Context(), "a")
	if err != nil {
		t.Fatal(err)
	}
	removed := first.Remove(t.Context())
	_, err = h.create(t.Context(), "a")
	if err := errors.Join(removed, err, first.Remove(t.Context())); err != nil || len(h.ids(kindGuest)) != 1 {
		t.Errorf("the guests are %v: %v", h.ids(kindGuest), err)
	}
}

func TestGuestsThatStartTogetherShareOneImport(t *testing.T) {
	const guests = 8
	for _, fault := range []error{nil, errInjected} {
		h := newHypervisor(t)
		var arriving sync.WaitGroup
		arriving.Add(guests)
		h.before = func(step string) error {
			switch step {
			case "new":
				arriving.Done()
			case "import":
				arriving.Wait()
				time.Sleep(300 * time.Millisecond) // for the others to get from there to the template
				return fault
			}
			return nil
		}
		var creating sync.WaitGroup
		for i := range guests {
			creating.Go(func() {
				if _, err := h.create(t.Context(), node.Name(fmt.Sprint("node-", i))); !errors.Is(err, fault) {
					t.Errorf("Create returned %v, want %v", err, fault)
				}
			})
		}
		creating.Wait()
		if imports := h.count("import"); imports != 1 {
			t.Errorf("with the fault %v there were %d imports", fault, imports)
		}
	}
}

func TestAGuestThatNeverListensSaysHowFarItGot(t *testing.T) {
	for want, probe := range map[string]func(*platform.State, *string){
		"explained: the guest did not boot within 200ms": func(_ *platform.State, ip *string) { *ip = "" },
		"its ports 7000 to 7011 must be reachable":       func(_ *platform.State, ip *string) { *ip = otherAddress(*ip) },
		"the guest was powered off before it listened: panic": func(state *platform.State, _ *string) {
			*state = platform.State{Exit: "was powered off", Log: []byte("panic\n")}
		},
	} {
		h := newHypervisor(t)
		h.probe, h.timeout = probe, 200*time.Millisecond
		_, err := h.create(t.Context(), "a")
		if err == nil || !strings.Contains(err.Error(), want) || len(h.ids(kindGuest)) > 0 {
			t.Errorf("Create returned %v, want %q; it left %v", err, want, h.ids(kindGuest))
		}
	}
}

// otherAddress returns a loopback address at which no guest listens.
func otherAddress(ip string) string { return ip[:strings.LastIndex(ip, ".")] + ".255" }
