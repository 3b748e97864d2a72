package libvirt

import (
	"fmt"
	"slices"
	"testing"
	"testing/fstest"

	"libvirt.org/go/libvirtxml"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/platform/placement"
)

func pinning(s *Settings) { s.Pin = true }

func TestAllOfAPinnedGuestsThreadsStayOnItsCPUs(t *testing.T) {
	g := guestOn(clusterOn(twoSockets(), pinning), 2)
	expectXML(t, g, `vcpu="0" cpuset="14"`, `vcpu="1" cpuset="15"`, `<emulatorpin cpuset="14-15"`,
		`iothread="1" cpuset="14-15"`, `cores="2" threads="1"`, "!strict", "!<numa>")
	described := g.Describe()
	expectText(t, described.Held, "pinned to CPUs 14-15 (2 threads of 2 cores, NUMA node 1)")
	if !described.Pinned || described.Placement.Cores != 2 {
		t.Errorf("%+v", described)
	}
}

func TestAGuestsThreadsStayOnTheNUMANodesOfItsMemory(t *testing.T) {
	const memory = `<memory mode="strict" nodeset="0"`
	pinned := clusterOn(twoSockets(), func(s *Settings) { s.Pin, s.NUMANodes = true, []int{0} })
	expectXML(t, guestOn(pinned, 2), memory, `<emulatorpin cpuset="10-11"`)

	g := guestOn(clusterOn(twoSockets(), func(s *Settings) { s.NUMANodes = []int{0} }), 2)
	expectXML(t, g, memory, `vcpu="1" cpuset="0-3,8-11"`, `<emulatorpin cpuset="0-3,8-11"`,
		`iothread="1" cpuset="0-3,8-11"`)

	interleaved := processors{topology: placement.Topology{{CPU: 0}, {CPU: 1, Core: 1, NUMA: 1}, {CPU: 2, Core: 2}}}
	var d libvirtxml.Domain
	g.retune(&d, &host{facts: &facts{processors: interleaved}})
	if d.CPUTune.EmulatorPin.CPUSet != "0,2" || d.CPUTune.VCPUPin[1].CPUSet != "0,2" {
		t.Errorf("on its next host it has %+v", d.CPUTune)
	}
}

func TestAGuestSeesItsSiblingsAndNUMANodes(t *testing.T) {
	amd := twoSockets()
	amd.amd = true
	expectXML(t, guestOn(clusterOn(amd, pinning), 16), `sockets="2" cores="4" threads="2"`, "topoext", "!<vcpus>",
		`vcpu="0" cpuset="0"`, `vcpu="1" cpuset="8"`, `vcpu="8" cpuset="4"`, `id="1" cpus="8-15" memory="1048576"`,
		`cellid="0" mode="preferred" nodeset="0"`, `cellid="1" mode="preferred" nodeset="1"`)
}

func TestAnEmulatedGuestHasNoGapsInItsTopology(t *testing.T) {
	c := clusterOn(twoSockets(), pinning)
	c.hosts[0].facts.noKVM = "it has none"
	expectXML(t, guestOn(c, 11), `sockets="1" cores="11" threads="1"`, `vcpupin vcpu="10"`, "!<vcpus>", "!memnode")
}

func TestSlotsThatStandForNoThreadAreEmpty(t *testing.T) {
	threads := placement.Topology{
		{CPU: 1, Core: 1}, {CPU: 2, Core: 2}, {CPU: 3, Core: 3}, {CPU: 11, Core: 3}, {CPU: 4, Core: 4, NUMA: 1},
	}
	g := mirrorTopology(threads)
	d := libvirtxml.Domain{CPU: &libvirtxml.DomainCPU{}}
	g.apply(&d, 1000*node.MiB, 2*node.MiB)
	text, _ := d.Marshal()
	expectText(t, text, `<vcpu current="5">12<`, `id="2" enabled="yes" hotpluggable="no"`, `id="3" enabled="no"`,
		`id="4" enabled="yes" hotpluggable="yes"`, `cpus="0-5" memory="819200"`, `cpus="6-11" memory="204800"`)
	var order []int
	for _, thread := range arranged(threads) {
		order = append(order, thread.CPU)
	}
	if !slices.Equal(g.vCPUs, []int{0, 1, 2, 4, 6}) || !slices.Equal(order, []int{3, 11, 1, 2, 4}) {
		t.Errorf("vCPUs %v are on CPUs %v", g.vCPUs, order)
	}
}

func TestOnlyThisMachinesGuestsMakeWayForDrivers(t *testing.T) {
	nodes := []node.Spec{{Name: "store-1", Role: "store", CPUs: 8}, {Name: "driver-1", Role: node.Driver}}
	for here, wantCores := range map[bool]int{true: 6, false: 8} {
		p := twoSockets()
		p.here = here
		c := clusterOn(p, pinning)
		pinned, err := c.pinBeside(t.Context(), "r", nodes)
		own := c.hosts[0].pins.Exclusive("r")
		if err != nil || p.topology.Only(own).Cores().Size() != wantCores || pinned.Equals(own) != here {
			t.Errorf("here is %v: the guest has %v, and drivers avoid %v: %v", here, own, pinned, err)
		}
	}
}

func TestNUMANodesBoundAHostsRoom(t *testing.T) {
	c := clusterOn(twoSockets(), func(s *Settings) { s.NUMANodes = []int{1, 2} })
	known := c.hosts[0].facts
	if room := c.roomWithin(known); room.CPUs != 8 || room.Memory != 6*node.GiB {
		t.Errorf("the room is %+v", room)
	}
	if got := c.checkTuning(known, nil); len(got) != 1 || got[0].Severity != platform.Blocker {
		t.Errorf("a NUMA node that the host lacks gives %v", got)
	}
}

// hybridCapabilities has 2 cores of two threads, and then 4 of one.
func hybridCapabilities(t *testing.T, vendor, caches string) libvirtxml.Caps {
	var cpus string
	for cpu, siblings := range []string{"0-1", "0-1", "2-3", "2-3", "4", "5", "6", "7"} {
		cpus += fmt.Sprintf(`<cpu id="%d" siblings="%s"/>`, cpu, siblings)
	}
	var capabilities libvirtxml.Caps
	err := capabilities.Unmarshal(`<capabilities><host><cpu><vendor>` + vendor + `</vendor></cpu>
		<topology><cells><cell id="0"><cpus>` + cpus + `<cpu id="8"/></cpus></cell></cells></topology>
		<cache>` + caches + `</cache></host></capabilities>`)
	if err != nil {
		t.Fatal(err)
	}
	return capabilities
}

func slowCPUs(p processors) string {
	fast := func(t placement.Thread) bool { return t.Class != placement.Efficiency }
	return slices.DeleteFunc(slices.Clone(p.topology), fast).CPUs().String()
}

func TestAHostsKindsOfCoreAreToldFromItsCapabilities(t *testing.T) {
	for _, c := range []struct{ vendor, caches, slow string }{
		{"Intel", "", "4-7"},
		{"Intel", `<bank level="2" cpus="0-1"/><bank level="2" cpus="2-7"/><bank level="3" cpus="0-7"/>`, "2-7"},
		{"AMD", "", ""},
	} {
		p := processorsOf(hybridCapabilities(t, c.vendor, c.caches), 8)
		if got := slowCPUs(p); got != c.slow || p.topology.Cores().Size() != 6 {
			t.Errorf("%+v: the slow CPUs are %q of %v", c, got, p.topology)
		}
	}
	if got := processorsOf(libvirtxml.Caps{}, 3).topology.Cores().String(); got != "0-2" {
		t.Errorf("without a topology the cores are %s", got)
	}
}

func TestThisMachinesKindsOfCoreAreReadFromItsFiles(t *testing.T) {
	machine := func(online string) thisMachine {
		return thisMachine{name: "desk", sys: fstest.MapFS{
			"devices/system/cpu/online": {Data: []byte(online)},
			"devices/cpu_core/cpus":     {Data: []byte("0-1\n")},
			"devices/cpu_atom/cpus":     {Data: []byte("2-3\n")},
		}}
	}
	for _, c := range []struct {
		uri, name, online string
		here              bool
	}{
		{"qemu:///system", "outside", "0-3\n", true},
		{"qemu+ssh://desk/system", "desk.example", "0-3\n", true},
		{"qemu+ssh://desk/system", "desk", "0-7\n", false},
		{"qemu+ssh://far/system", "far", "0-3\n", false},
		{"qemu+unix:///system?socket=/tmp/forwarded", "far", "0-3\n", false},
	} {
		p := processorsOf(libvirtxml.Caps{}, 4).refine(c.uri, c.name, machine(c.online))
		if p.here != c.here || (slowCPUs(p) == "2-3") != c.here {
			t.Errorf("%+v: %+v", c, p)
		}
	}
}

func TestAGuestPrefersOnlyNUMANodesThatCanGiveItMemory(t *testing.T) {
	memoryless := twoSockets()
	memoryless.memory[1] = 0
	c := clusterOn(memoryless, func(s *Settings) { s.Pin = true })
	expectXML(t, guestOn(c, 12), `sockets="2"`, `mode="preferred" nodeset="0"`, `!nodeset="1"`)

	cpuless := twoSockets()
	cpuless.memory[2] = 8 * node.GiB
	c = clusterOn(cpuless, func(s *Settings) { s.Pin, s.NUMANodes = true, []int{2} })
	expectXML(t, guestOn(c, 12), `sockets="2"`, `mode="strict" nodeset="2"`, "!preferred")
}
