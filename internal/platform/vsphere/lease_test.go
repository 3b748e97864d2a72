package vsphere

import (
	"testing"

	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"

	"tilemark/internal/platform/lease"
)

// Labels stay in vCenter after a crash, and a later release must still find them there.
func TestALabelKeepsItsStoredForm(t *testing.T) {
	const stored = `{"run":"r","kind":"record VM","name":"tilemark-r","until":1700000000,"holder":{"machine":"m","pid":7}}`
	var record mo.VirtualMachine
	record.Name = "tilemark-r"
	record.Config = &types.VirtualMachineConfigInfo{ExtraConfig: []types.BaseOptionValue{option("tilemark.label", stored)}}
	got, ours := labelOf(record)
	term := lease.Term{Until: 1700000000, Holder: lease.Holder{Machine: "m", PID: 7}}
	if !ours || got.Run != "r" || got.Kind != kindRecord || got.Term != term {
		t.Errorf("it is read as %+v, and ours is %v", got, ours)
	}
	if written := got.option().GetOptionValue().Value; written != stored {
		t.Errorf("it is written as %s", written)
	}
}
