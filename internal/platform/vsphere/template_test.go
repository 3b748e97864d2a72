package vsphere_test

import (
	"errors"
	"sync/atomic"
	"testing"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/platform/vsphere"
)

func TestAFailedImportIsTriedAgain(t *testing.T) {
	errInjected := errors.New("injected")
	var callsToFault atomic.Int32
	r := newRig(t, nil)
	r.Platform = vsphere.New(r.Settings(), nil, anyProgram, func() error {
		if callsToFault.Add(-1) == 0 {
			return errInjected
		}
		return nil
	})
	defer platform.Disconnect(r.Platform)
	r.Must(r.Lease(t.Context(), r.run, []node.Spec{small}))
	// The first call is the import itself. The second fails once the template's VM is there.
	for _, call := range []int32{1, 2} {
		callsToFault.Store(call)
		_, err := r.Create(t.Context(), small, node.Identity{Run: r.run, Node: small.Name})
		if !errors.Is(err, errInjected) {
			t.Fatalf("with a fault in call %d, Create returned %v", call, err)
		}
	}
	r.create(small)
	r.end()
}
