package vsphere_test

import (
	"context"
	"encoding/base64"
	"errors"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/types"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/platform/platformtest"
	"tilemark/internal/platform/vsphere"
	"tilemark/internal/platform/vsphere/vspheretest"
)

// The run also changes the hosts' power policy, so that this too is failed and cancelled.
func TestConformance(t *testing.T) {
	v := simulate(t, vspheretest.Echo)
	platformtest.Run(t, func(t *testing.T) platformtest.Site {
		s := v.Settings()
		if strings.HasSuffix(t.Name(), "AtEachEffect") {
			s.PowerPolicy = "low-power"
		}
		return platformtest.Site{
			Node: small, Greet: greet, Abandon: func(_ platform.Platform, run node.RunID) { v.Lapse(run) },
			Open: func(before func() error) platform.Platform { return vsphere.New(s, nil, anyProgram, before) },
			Traces: func(run node.RunID) []string {
				return append(v.TracesOf(run), slices.DeleteFunc(v.Policies(), func(policy string) bool { return policy == "dynamic" })...)
			},
		}
	})
}

func TestTheIdentityIsSealedAndThenRemoved(t *testing.T) {
	var atBoot atomic.Value
	r := rigOn(t, simulate(t, func(ctx context.Context, m vspheretest.Machine) error {
		atBoot.Store(m.Info["identity"])
		return vspheretest.Echo(ctx, m)
	}), nil)
	created := r.create(small)
	if sealed, _ := base64.StdEncoding.DecodeString(atBoot.Load().(string)); len(sealed) == 0 || strings.Contains(string(sealed), string(r.run)) {
		t.Errorf("guestinfo held %q", sealed)
	}
	for _, option := range r.VM(r.nameOf(small)).Config.ExtraConfig {
		if strings.Contains(option.GetOptionValue().Key, "identity") {
			t.Errorf("guestinfo still holds %+v", option)
		}
	}
	if packages, _ := created.Capabilities().Image.Packages(t.Context()); string(packages) != vspheretest.Packages {
		t.Errorf("the packages are %q", packages)
	}
}

func TestAGuestThatCannotStartSaysWhy(t *testing.T) {
	r := rigOn(t, simulate(t, func(_ context.Context, m vspheretest.Machine) error {
		m.Tell("log", base64.StdEncoding.EncodeToString([]byte("No DHCP server")))
		time.AfterFunc(100*time.Millisecond, func() { m.Tell("status", "1") })
		return nil
	}), nil)
	_, err := r.try(small)
	expectText(t, err, "exited with status 1 before it listened: No DHCP server")
	r.end()
}

func TestAFailedTaskGivesItsReasonAndLeavesNoVM(t *testing.T) {
	detailed := &types.InsufficientMemoryResourcesFault{}
	detailed.FaultMessage = []types.LocalizableMessage{{Key: "k", Message: "Admission check failed."}}
	for method, c := range map[string]struct {
		fault types.BaseMethodFault
		want  string
	}{
		"CloneVM_Task":   {&types.NoDiskSpace{Datastore: "LocalDS_0"}, "cloning the template: vSphere reports NoDiskSpace: the datastore LocalDS_0 is full"},
		"PowerOnVM_Task": {detailed, "powering it on: vSphere reports InsufficientMemoryResourcesFault: Admission check failed"},
		"ReconfigVM_Task": {
			&types.NoPermission{PrivilegeId: "VirtualMachine.Config.AddNewDisk"},
			"configuring its VM: vSphere reports NoPermission: the user needs the privilege VirtualMachine.Config.AddNewDisk",
		},
	} {
		r := newRig(t, nil)
		r.FailTasks(method, c.fault)
		_, err := r.try(small)
		if expectText(t, err, c.want); slices.Contains(r.Traces(), r.nameOf(small)) {
			t.Errorf("a failed %s left the VM", method)
		}
		r.end()
	}
}

// It deletes no VM, and so is among the short tests.
func TestAnExpiredLoginIsRenewedOnceAndClosed(t *testing.T) {
	r := rigOn(t, vspheretest.Start(t, vspheretest.Echo), nil)
	created := r.create(small)
	for what, call := range map[string]func() error{
		"a method": func() error { return r.Lease(t.Context(), r.run, nil) },
		"a property": func() error {
			return platform.Each(make([]int, 8), func(int) error { _, err := created.Inspect(t.Context()); return err })
		},
	} {
		r.Expire()
		before := r.Calls()["Login"]
		if err := call(); err != nil || r.Calls()["Login"] != before+1 {
			t.Errorf("for %s: %v, after %d logins", what, err, r.Calls()["Login"]-before)
		}
	}
	if platform.Disconnect(r.Platform); len(r.Sessions()) > 0 {
		t.Error("a session is still open")
	}
}

func TestARefusedRenewalIsExplainedAndNotRepeated(t *testing.T) {
	r := newRig(t, nil)
	created := r.create(small)
	r.On("Login", func(*simulator.Method) types.BaseMethodFault { return &types.InvalidLogin{} })
	r.Expire()
	before := r.Calls()["Login"]
	for range 3 {
		_, err := created.Inspect(t.Context())
		expectText(t, err, "the login to vCenter expired, and could not be renewed: vCenter refused the user "+vspheretest.User)
	}
	if tries := r.Calls()["Login"] - before; tries != 1 {
		t.Errorf("the password was tried %d times", tries)
	}
}

func TestCheckRefuses(t *testing.T) {
	v := simulate(t, vspheretest.Echo)
	if said := rigOn(t, v, nil).blockers(small); said != "" {
		t.Fatal(said)
	}
	v.SetFree("LocalDS_1", node.GiB)
	elsewhere, wide, reserving := small, small, small
	elsewhere.Host, wide.CPUs, reserving.CPUs, reserving.Reserve = "DC0_C0_H2", 3, vspheretest.HostCPUs, true
	for _, c := range []struct {
		want   string
		change func(*vsphere.Settings)
		spec   node.Spec
	}{
		{"is not trusted", func(s *vsphere.Settings) { s.CAFile = "" }, small},
		{"larger than the limit of 16 MiB", func(s *vsphere.Settings) { s.CAFile = "/dev/zero" }, small},
		{"larger than the limit of 16 MiB", func(s *vsphere.Settings) { s.KnownHosts = "/dev/zero" }, small},
		{"refused the user", func(s *vsphere.Settings) { s.Password = "wrong-guess" }, small},
		{"platform.datacenter: ", func(s *vsphere.Settings) { s.Datacenter = "absent" }, small},
		{"platform.cluster: ", func(s *vsphere.Settings) { s.Cluster = "absent" }, small},
		{"platform.folder: /DC0/host is not under /DC0/vm/", func(s *vsphere.Settings) { s.Folder = "/DC0/host" }, small},
		{"platform.resource_pool: ", func(s *vsphere.Settings) { s.ResourcePool = "absent" }, small},
		{"platform.datastores must name one", func(s *vsphere.Settings) { s.Datastores = nil }, small},
		{"LocalDS_0 is listed twice", func(s *vsphere.Settings) { s.Datastores = []string{"LocalDS_0", "/DC0/datastore/LocalDS_0"} }, small},
		{"platform.network: ", func(s *vsphere.Settings) { s.Networks = []string{"absent"} }, small},
		{"platform.storage_policy: ", func(s *vsphere.Settings) { s.StoragePolicy = "absent" }, small},
		{"is not an OVA", func(s *vsphere.Settings) { s.Image = v.CAFile }, small},
		{`did you mean "web"`, func(s *vsphere.Settings) { s.Roles = map[string]vsphere.VM{"wbe": {}} }, small},
		{"LocalDS_1, which has only 1.0 GiB free", func(s *vsphere.Settings) { s.Datastores = []string{"LocalDS_1"} }, small},
		{"not among the cluster's hosts", nil, elsewhere},
		{"whole sockets", func(s *vsphere.Settings) { s.CoresPerSocket = 2 }, wide},
		{"The nodes reserve 16 CPUs", nil, reserving},
	} {
		said := rigOn(t, v, c.change).blockers(c.spec)
		if expectText(t, said, c.want); strings.Contains(said, "wrong-guess") || strings.Contains(said, vspheretest.Password) {
			t.Errorf("a password is in: %s", said)
		}
	}
}

func TestOnlyASimulatorIsCalledOne(t *testing.T) {
	v := simulate(t, vspheretest.Echo)
	for _, simulated := range []bool{true, false} {
		r := rigOn(t, v, nil)
		hosts, err := r.Describe(t.Context())
		if v.Must(err); len(hosts) != 2 || hosts[0].Simulated != simulated || hosts[0].System.Facts["power: policy"] != "balanced" {
			t.Errorf("the hosts are %+v", hosts)
		}
		expectText(t, r.Check(t.Context(), "", nil), "tried only on a simulator")
		v.On("QueryOptions", func(*simulator.Method) types.BaseMethodFault { return &types.InvalidName{} })
	}
}

func TestADamagedImageIsNotImported(t *testing.T) {
	r := newRig(t, nil)
	image, err := os.ReadFile(r.Image)
	r.Must(errors.Join(err, os.WriteFile(r.Image, []byte(strings.Replace(string(image), "KDMV", "KDMW", 1)), 0o600)))
	_, err = r.try(small)
	if expectText(t, err, "tilemark-embedded.vmdk does not match its manifest"); r.Calls()["ImportVApp"] > 0 {
		t.Error("it was imported")
	}
}

func TestACopyOfOurVMIsNotOurs(t *testing.T) {
	r := newRig(t, nil)
	r.create(small)
	r.Copy(r.nameOf(small), "tilemark-kept")
	r.end()
	err := r.Destroy(t.Context(), platform.Resource{Run: r.run, Kind: "VM", ID: "x (" + r.Find("VirtualMachine", "tilemark-kept").Value + ")"})
	expectText(t, err, "does not have the label")
	expectText(t, r.Traces(), "tilemark-kept")
}

func TestACloneThatCameAfterTheListIsRemoved(t *testing.T) {
	r := newRig(t, nil)
	r.create(small)
	resources, err := r.List(t.Context())
	late := small
	late.Name = "web-2"
	r.create(late)
	for _, resource := range resources {
		err = errors.Join(err, r.Destroy(t.Context(), resource))
	}
	if left := r.Traces(); err != nil || len(left) > 0 {
		t.Errorf("%v remain: %v", left, err)
	}
}

func TestThePowerPolicy(t *testing.T) {
	plain := newRig(t, nil)
	plain.create(small)
	if plain.end(); plain.Calls()["ConfigurePowerPolicy"] > 0 {
		t.Error("it was set without being asked for")
	}
	r := rigOn(t, plain.VCenter, func(s *vsphere.Settings) { s.PowerPolicy = "high-performance" })
	r.create(small)
	hosts, err := r.Describe(t.Context())
	r.Must(err)
	expectText(t, hosts[1].System.Facts, "power: policy:high-performance")
	expectText(t, r.Policies(), "[static static]")
	expectText(t, plain.blockers(small), "has changed the power policy")

	r.On("ConfigurePowerPolicy", func(*simulator.Method) types.BaseMethodFault { return &types.HostConfigFault{} })
	expectText(t, platform.DestroyRun(t.Context(), r.Platform, r.run), "setting the power policy of DC0_C0_H0")
	r.On("ConfigurePowerPolicy", nil)
	// The record has stayed, so a controller that knows nothing of the change can undo it.
	plain.run = r.run
	plain.end()
	expectText(t, r.Policies(), "[dynamic dynamic]")
}

func TestAVMThatWasPoweredOffIsDead(t *testing.T) {
	r := newRig(t, nil)
	created := r.create(small)
	r.Do(object.NewVirtualMachine(r.Admin.Client, r.Find("VirtualMachine", r.nameOf(small))).PowerOff(t.Context()))
	if state, err := created.Inspect(t.Context()); err != nil || state.Running || state.Exit != "was powered off" {
		t.Errorf("Inspect = %+v, %v", state, err)
	}
	r.end()
}
