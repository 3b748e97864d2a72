package vsphere_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"strings"
	"testing"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/platform/payload"
	"tilemark/internal/platform/platformtest"
	"tilemark/internal/platform/vsphere"
	"tilemark/internal/platform/vsphere/vspheretest"
)

// anyProgram stands for the agent, which these tests' guests do not run.
var anyProgram = payload.Static("rig_test.go")

var small = node.Spec{Name: "web-1", Role: "web", CPUs: 1, Memory: 256 * node.MiB, Disk: node.GiB}

// simulate skips the short tests, which run under the race detector: the simulator has races of its own in deleting a VM.
func simulate(t *testing.T, guest vspheretest.Guest) *vspheretest.VCenter {
	t.Helper()
	if testing.Short() {
		t.Skip("it needs the simulator")
	}
	return vspheretest.Start(t, guest)
}

// rig is a run on a simulator of its own.
type rig struct {
	*vspheretest.VCenter
	platform.Platform
	t   *testing.T
	run node.RunID
}

func newRig(t *testing.T, change func(*vsphere.Settings)) *rig {
	t.Helper()
	return rigOn(t, simulate(t, vspheretest.Echo), change)
}

func rigOn(t *testing.T, v *vspheretest.VCenter, change func(*vsphere.Settings)) *rig {
	s := v.Settings()
	if change != nil {
		change(&s)
	}
	r := &rig{VCenter: v, Platform: vsphere.New(s, nil, anyProgram, nil), t: t, run: platformtest.NewRun()}
	t.Cleanup(func() { platform.Disconnect(r.Platform) })
	return r
}

func (r *rig) try(spec node.Spec) (platform.Node, error) {
	if err := r.Lease(r.t.Context(), r.run, []node.Spec{spec}); err != nil {
		return nil, err
	}
	return r.Create(r.t.Context(), spec, node.Identity{Run: r.run, Node: spec.Name, Key: []byte("private")})
}

func (r *rig) create(spec node.Spec) platform.Node {
	r.t.Helper()
	created, err := r.try(spec)
	r.Must(err)
	return created
}

func (r *rig) nameOf(spec node.Spec) string { return fmt.Sprintf("tilemark-%s-%s", r.run, spec.Name) }

// end destroys the run, and expects that to leave nothing.
func (r *rig) end() {
	r.t.Helper()
	r.Must(platform.DestroyRun(context.Background(), r.Platform, r.run))
	if left := r.TracesOf(r.run); len(left) > 0 {
		r.t.Errorf("these remain: %v", left)
	}
}

// blockers returns what Check has against some nodes.
func (r *rig) blockers(specs ...node.Spec) (said string) {
	var demands []node.Demand
	for _, spec := range specs {
		demands = append(demands, node.Demand{Spec: spec})
	}
	for _, f := range r.Check(r.t.Context(), "", demands) {
		if f.Severity == platform.Blocker {
			said += f.String() + "\n"
		}
	}
	return said
}

func expectText(t *testing.T, got any, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(fmt.Sprint(got), want) {
			t.Errorf("%q is not in: %v", want, got)
		}
	}
}

func greet(conn net.Conn, want node.Identity) error {
	var got node.Identity
	if err := json.NewDecoder(conn).Decode(&got); err != nil || got.Run != want.Run || got.Node != want.Node {
		return fmt.Errorf("the guest is %s of %s (%w)", got.Node, got.Run, err)
	}
	return nil
}
