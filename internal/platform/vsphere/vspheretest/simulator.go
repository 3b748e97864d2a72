// Package vspheretest is a vCenter for tests: govmomi's simulator with two hosts and two datastores, whose VMs have
// guests.
package vspheretest

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"encoding/pem"
	"io"
	"log"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/vmware/govmomi"
	pbm "github.com/vmware/govmomi/pbm/simulator"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"

	"tilemark/internal/appliance"
	"tilemark/internal/node"
	"tilemark/internal/platform/vsphere"
)

// The login that the simulator takes.
const (
	User     = "bench@vsphere.local"
	Password = "open-sesame-7"
)

// The simulator's hosts and datastores.
var (
	Hosts      = []string{"DC0_C0_H0", "DC0_C0_H1"}
	Datastores = []string{"LocalDS_0", "LocalDS_1"}
)

// Bystander is a running VM of someone else's.
const Bystander = "DC0_C0_RP1_VM0"

// VCenter is a running simulator.
type VCenter struct {
	// URL has no login. CAFile holds its certificate, and Image is an OVA with an empty disk.
	URL, CAFile, Image string
	// Admin has a login of its own.
	Admin *govmomi.Client

	t       testing.TB
	model   *simulator.Model
	guest   Guest
	running sync.WaitGroup

	mu sync.Mutex
	// guests ends each running VM's.
	guests     map[types.ManagedObjectReference]func()
	calls      map[string]int
	intercepts map[string]Intercept
	network    Network
}

// Start returns a simulator that ends with the test. Each VM that is powered on runs the guest.
func Start(t testing.TB, guest Guest) *VCenter {
	t.Helper()
	log.SetOutput(io.Discard) // the simulator logs each name that it tries for a disk
	v := &VCenter{
		t: t, model: simulator.VPX(), guest: guest,
		guests: map[types.ManagedObjectReference]func(){}, calls: map[string]int{}, intercepts: map[string]Intercept{},
	}
	v.model.Host, v.model.ClusterHost = 0, len(Hosts)
	v.model.Datastore, v.model.Machine, v.model.Pool = len(Datastores), 1, 1
	t.Cleanup(v.model.Remove)
	v.Must(v.model.Create())
	service := v.model.Service
	service.TLS, service.Listen = &tls.Config{}, &url.URL{Host: "127.0.0.1:0", User: url.UserPassword(User, Password)}
	service.RegisterSDK(pbm.New())
	v.equipHosts()
	v.registry().Put(&standIn{VCenter: v})
	v.registry().Handler = v.handle
	v.registry().AddHandler(&watcher{v})
	server := service.NewServer()
	t.Cleanup(func() {
		server.Close()
		v.powerAllOff()
	})
	v.URL, v.CAFile, v.Image = "https://"+server.URL.Host+"/sdk", filepath.Join(t.TempDir(), "ca.pem"), emptyOVA(v)
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	v.Must(os.WriteFile(v.CAFile, certificate, 0o600))
	var err error
	v.Admin, err = govmomi.NewClient(t.Context(), server.URL, true)
	v.Must(err)
	return v
}

// Must ends the test at an error.
func (v *VCenter) Must(err error) {
	v.t.Helper()
	if err != nil {
		v.t.Fatal(err)
	}
}

func (v *VCenter) registry() *simulator.Registry { return v.model.Map() }

// context is for one goroutine, since the simulator's locks go by it.
func (v *VCenter) context() *simulator.Context {
	return &simulator.Context{Context: context.Background(), Map: v.registry()}
}

func emptyOVA(v *VCenter) string {
	dir := v.t.TempDir()
	disk, image := filepath.Join(dir, "disk"), filepath.Join(dir, "empty.ova")
	const sectors = 2048
	header := binary.LittleEndian.AppendUint64([]byte("KDMV\x03\x00\x00\x00\x00\x00\x00\x00"), sectors)
	v.Must(os.WriteFile(disk, header, 0o600))
	v.Must(appliance.PackOVA(image, disk, node.Embedded))
	return image
}

// HostCPUs is how many each host has, of 2 GHz, in two sockets.
const HostCPUs = 16

// equipHosts gives them room for a tile, and each a power system of its own.
func (v *VCenter) equipHosts() {
	for _, entity := range v.registry().All("HostSystem") {
		h := entity.(*simulator.HostSystem)
		hardware := *h.Summary.Hardware
		hardware.NumCpuCores, hardware.NumCpuThreads, hardware.CpuMhz = HostCPUs, HostCPUs, 2000
		hardware.MemorySize = int64(64 * node.GiB)
		hardware.NumCpuPkgs, h.Summary.Config.VmotionEnabled = 2, true
		h.Summary.Hardware = &hardware
		h.ConfigManager.PowerSystem = &types.ManagedObjectReference{Type: "HostPowerSystem", Value: h.Self.Value}
	}
	for _, name := range Datastores {
		v.SetFree(name, 1024*node.GiB)
	}
}

// Settings returns those of a study on the simulator.
func (v *VCenter) Settings() vsphere.Settings {
	s := vsphere.Defaults()
	s.Hosts, s.User, s.Password, s.CAFile = []string{v.URL}, User, Password, v.CAFile
	s.Datastores, s.Networks, s.Image = Datastores, []string{"VM Network"}, v.Image
	return s
}

// Find returns the object of a type with a name.
func (v *VCenter) Find(kind, name string) types.ManagedObjectReference {
	v.t.Helper()
	for _, entity := range v.entities(kind) {
		if entity.Name == name {
			return entity.Self
		}
	}
	v.t.Fatalf("there is no %s %s", kind, name)
	return types.ManagedObjectReference{}
}

func (v *VCenter) entities(kind string) (all []mo.ManagedEntity) {
	for _, entity := range v.registry().All(kind) {
		v.context().WithLock(entity, func() { all = append(all, *entity.Entity()) })
	}
	return all
}

// VM returns all that vCenter tells of one.
func (v *VCenter) VM(name string) (vm mo.VirtualMachine) {
	v.t.Helper()
	v.Must(v.Admin.RetrieveOne(v.t.Context(), v.Find("VirtualMachine", name), nil, &vm))
	return vm
}

// Traces returns the names of the VMs, and of the datastores' folders, that have "tilemark" in them.
func (v *VCenter) Traces() (names []string) {
	// The simulator deletes a VM's files in a task that it does not wait for.
	for _, task := range v.registry().AllReference("Task") {
		if task := task.(*simulator.Task); task.Info.DescriptionId == "FileManager.deleteDatastoreFile" {
			task.Wait()
		}
	}
	add := func(name string) {
		if strings.Contains(name, "tilemark") {
			names = append(names, name)
		}
	}
	for _, vm := range v.entities("VirtualMachine") {
		add(vm.Name)
	}
	for _, name := range Datastores {
		folders, _ := os.ReadDir(v.datastore(name).Summary.Url)
		for _, folder := range folders {
			add(folder.Name() + " on " + name)
		}
	}
	return names
}

func (v *VCenter) datastore(name string) *simulator.Datastore {
	return v.registry().Get(v.Find("Datastore", name)).(*simulator.Datastore)
}

// SetFree changes what a datastore says that it has free.
func (v *VCenter) SetFree(name string, free node.Bytes) {
	d := v.datastore(name)
	v.context().WithLock(d, func() { d.Summary.FreeSpace = int64(free) })
}

// MakeVSAN has a datastore say that it is vSAN.
func (v *VCenter) MakeVSAN(name string) {
	d := v.datastore(name)
	v.context().WithLock(d, func() { d.Summary.Type = "vsan" })
}

// ChangeHost changes what a host says of itself.
func (v *VCenter) ChangeHost(name string, change func(*mo.HostSystem)) {
	h := v.registry().Get(v.Find("HostSystem", name)).(*simulator.HostSystem)
	v.context().WithLock(h, func() { change(&h.HostSystem) })
}

// Policies returns the short name of each host's power policy.
func (v *VCenter) Policies() (names []string) {
	for _, name := range Hosts {
		var h mo.HostSystem
		v.Must(v.Admin.RetrieveOne(v.t.Context(), v.Find("HostSystem", name), []string{"config.powerSystemInfo"}, &h))
		names = append(names, h.Config.PowerSystemInfo.CurrentPolicy.ShortName)
	}
	return names
}

// Sessions returns the keys of all but Admin's.
func (v *VCenter) Sessions() (keys []string) {
	var manager mo.SessionManager
	properties := []string{"sessionList", "currentSession"}
	v.Must(v.Admin.RetrieveOne(v.t.Context(), *v.Admin.ServiceContent.SessionManager, properties, &manager))
	for _, session := range manager.SessionList {
		if session.Key != manager.CurrentSession.Key {
			keys = append(keys, session.Key)
		}
	}
	return keys
}

// Expire ends all sessions but Admin's.
func (v *VCenter) Expire() {
	v.Must(v.Admin.SessionManager.TerminateSession(v.t.Context(), v.Sessions()))
}

// MoveAsDRS takes a VM to the other host, and posts the event that DRS would.
func (v *VCenter) MoveAsDRS(name string) (from, to string) {
	vm, hosts := v.VM(name), []types.HostEventArgument{{}, {}}
	for i, name := range Hosts {
		hosts[i].Name, hosts[i].Host = name, v.Find("HostSystem", name)
	}
	if hosts[0].Host != *vm.Runtime.Host {
		hosts[0], hosts[1] = hosts[1], hosts[0]
	}
	change := []types.PropertyChange{{Name: "runtime.host", Val: &hosts[1].Host}}
	v.registry().AtomicUpdate(v.context(), v.registry().Get(vm.Self), change)
	moved := &types.DrsVmMigratedEvent{}
	moved.SourceHost, moved.Host, moved.Vm = hosts[0], &hosts[1], &types.VmEventArgument{Vm: vm.Self}
	cluster := v.Find("ClusterComputeResource", "DC0_C0")
	moved.ComputeResource = &types.ComputeResourceEventArgument{ComputeResource: cluster}
	post := &types.PostEvent{This: *v.Admin.ServiceContent.EventManager, EventToPost: moved}
	_, err := methods.PostEvent(v.t.Context(), v.Admin, post)
	v.Must(err)
	return hosts[0].Name, hosts[1].Name
}
