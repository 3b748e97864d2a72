package vspheretest

import (
	"maps"
	"slices"
	"time"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
)

// Intercept sees a call before the simulator does. A fault that it returns is the call's answer.
type Intercept func(*simulator.Method) types.BaseMethodFault

// On intercepts the calls of a method, such as "CloneVM_Task". Nil ends that.
func (v *VCenter) On(method string, intercept Intercept) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.intercepts[method] = intercept
}

// FailTasks has a method start tasks that fail or, without a fault, that wait until they are cancelled.
// It is for cloning, reconfiguring, powering on and relocating.
func (v *VCenter) FailTasks(method string, fault types.BaseMethodFault) {
	failing := &failure{self: types.ManagedObjectReference{Type: "Failure", Value: method}, fault: fault}
	v.registry().Put(failing)
	v.On(method, func(m *simulator.Method) types.BaseMethodFault {
		m.This = failing.self
		return nil
	})
}

// Calls returns how often each method has been called.
func (v *VCenter) Calls() map[string]int {
	v.mu.Lock()
	defer v.mu.Unlock()
	return maps.Clone(v.calls)
}

func (v *VCenter) handle(_ *simulator.Context, m *simulator.Method) (mo.Reference, types.BaseMethodFault) {
	v.mu.Lock()
	v.calls[m.Name]++
	intercept := v.intercepts[m.Name]
	v.mu.Unlock()
	if m.This.Type == "HostPowerSystem" {
		m.This = standInRef
	}
	if intercept != nil {
		if fault := intercept(m); fault != nil {
			return nil, fault
		}
	}
	return v.registry().Get(m.This), nil
}

// failure takes a VM's place in a call.
type failure struct {
	self  types.ManagedObjectReference
	fault types.BaseMethodFault
}

func (f *failure) Reference() types.ManagedObjectReference { return f.self }

func (f *failure) task(ctx *simulator.Context, on types.ManagedObjectReference) types.ManagedObjectReference {
	vm := ctx.Map.Get(on).(*simulator.VirtualMachine)
	run := func(*simulator.Task) (types.AnyType, types.BaseMethodFault) { return nil, f.fault }
	task := simulator.CreateTask(vm, "fail", run)
	if f.fault != nil {
		return task.Run(ctx)
	}
	waiting := ctx.Map.Put(task).Reference()
	ctx.WithLock(vm, func() { vm.RecentTask = append(vm.RecentTask, waiting) })
	return waiting
}

func (f *failure) CloneVMTask(ctx *simulator.Context, request *types.CloneVM_Task) soap.HasFault {
	return &methods.CloneVM_TaskBody{Res: &types.CloneVM_TaskResponse{Returnval: f.task(ctx, request.This)}}
}

func (f *failure) ReconfigVMTask(ctx *simulator.Context, request *types.ReconfigVM_Task) soap.HasFault {
	return &methods.ReconfigVM_TaskBody{Res: &types.ReconfigVM_TaskResponse{Returnval: f.task(ctx, request.This)}}
}

func (f *failure) PowerOnVMTask(ctx *simulator.Context, request *types.PowerOnVM_Task) soap.HasFault {
	return &methods.PowerOnVM_TaskBody{Res: &types.PowerOnVM_TaskResponse{Returnval: f.task(ctx, request.This)}}
}

func (f *failure) RelocateVMTask(ctx *simulator.Context, request *types.RelocateVM_Task) soap.HasFault {
	return &methods.RelocateVM_TaskBody{Res: &types.RelocateVM_TaskResponse{Returnval: f.task(ctx, request.This)}}
}

// Occupy gives a VM a task of DRS's, which is under way until it is released.
func (v *VCenter) Occupy(name string) (release func()) {
	vm := v.registry().Get(v.Find("VirtualMachine", name))
	task := simulator.CreateTask(vm, "executeVMotionLRO", func(*simulator.Task) (types.AnyType, types.BaseMethodFault) {
		return nil, nil
	})
	v.registry().Put(task)
	v.context().WithLock(vm, func() {
		entity := vm.(*simulator.VirtualMachine)
		entity.RecentTask = append(entity.RecentTask, task.Self)
	})
	return func() {
		ended := []types.PropertyChange{{Name: "info.state", Val: types.TaskInfoStateSuccess},
			{Name: "info.completeTime", Val: time.Now()}}
		v.registry().AtomicUpdate(v.context(), task, ended)
	}
}

// Deny has vCenter say that the user lacks some privileges everywhere. It enforces none.
func (v *VCenter) Deny(privileges ...string) {
	denier := &denier{privileges}
	v.registry().Put(denier)
	v.On("HasPrivilegeOnEntities", func(m *simulator.Method) types.BaseMethodFault {
		m.This = denier.Reference()
		return nil
	})
}

type denier struct{ privileges []string }

func (*denier) Reference() types.ManagedObjectReference {
	return types.ManagedObjectReference{Type: "Denier", Value: "denier"}
}

func (d *denier) HasPrivilegeOnEntities(request *types.HasPrivilegeOnEntities) soap.HasFault {
	reply := &types.HasPrivilegeOnEntitiesResponse{}
	for _, entity := range request.Entity {
		answer := types.EntityPrivilege{Entity: entity}
		for _, id := range request.PrivId {
			granted := types.PrivilegeAvailability{PrivId: id, IsGranted: !slices.Contains(d.privileges, id)}
			answer.PrivAvailability = append(answer.PrivAvailability, granted)
		}
		reply.Returnval = append(reply.Returnval, answer)
	}
	return &methods.HasPrivilegeOnEntitiesBody{Res: reply}
}
