package vspheretest

import (
	"regexp"
	"slices"
	"strings"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/types"

	"tilemark/internal/node"
)

// TracesOf returns the Traces of one run.
func (v *VCenter) TracesOf(run node.RunID) []string {
	return slices.DeleteFunc(v.Traces(), func(trace string) bool { return !strings.Contains(trace, string(run)) })
}

// Lapse makes a run's lease what it would be after its term.
func (v *VCenter) Lapse(run node.RunID) {
	record := v.VM("tilemark-" + string(run))
	for _, option := range record.Config.ExtraConfig {
		if o := option.GetOptionValue(); o.Key == "tilemark.label" {
			o.Value = regexp.MustCompile(`"until":\d+`).ReplaceAllString(o.Value.(string), `"until":1`)
			change := types.VirtualMachineConfigSpec{ExtraConfig: []types.BaseOptionValue{o}}
			v.Do(object.NewVirtualMachine(v.Admin.Client, record.Self).Reconfigure(v.t.Context(), change))
		}
	}
}

// Copy clones a VM with all of its advanced settings, as someone who wanted to keep it would.
func (v *VCenter) Copy(name, as string) {
	vm := v.VM(name)
	folder := object.NewFolder(v.Admin.Client, *vm.Parent)
	v.Do(object.NewVirtualMachine(v.Admin.Client, vm.Self).Clone(v.t.Context(), folder, as,
		types.VirtualMachineCloneSpec{Config: &types.VirtualMachineConfigSpec{ExtraConfig: vm.Config.ExtraConfig}}))
}

// Do waits for a task of Admin's, which must succeed.
func (v *VCenter) Do(task *object.Task, err error) {
	v.t.Helper()
	v.Must(err)
	v.Must(task.Wait(v.t.Context()))
}
