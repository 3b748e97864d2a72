package libvirt

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	rpc "github.com/digitalocean/go-libvirt"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/platform/guestnet"
)

// clusterOf returns one that has contacted nothing.
func clusterOf(t *testing.T, hosts int, pools ...string) *cluster {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	s := Defaults()
	s.Datastores = pools
	for n := range hosts {
		s.Hosts = append(s.Hosts, fmt.Sprintf("qemu+ssh://host%d.invalid/system", n))
	}
	return New(s, nil, nil, nil).(*cluster)
}

func thisHost() *host { return &host{uri: "qemu:///system"} }

func writing(name node.Name, data node.Bytes, moves ...node.Move) node.Demand {
	spec := node.Spec{Name: name, Role: "mail", Disk: data}
	return node.Demand{Spec: spec, Needs: node.Needs{Disk: data}, Moves: moves}
}

func blockersIn(findings ...platform.Finding) (said string) {
	for _, f := range findings {
		if f.Severity == platform.Blocker {
			said += f.String() + "\n"
		}
	}
	return said
}

func expectWords(t *testing.T, got string, wanted ...string) {
	t.Helper()
	if len(wanted) == 0 && got != "" {
		t.Errorf("nothing should be said, and not: %s", got)
	}
	for _, want := range wanted {
		if !strings.Contains(got, want) {
			t.Errorf("%q is not in: %s", want, got)
		}
	}
}

// poolWith returns one on a file system of its own size.
func poolWith(folder string, free node.Bytes) pool {
	return pool{folder: folder, capacity: 2 * free, free: free}
}

func TestPoolsHaveRoomForGuestsInTransit(t *testing.T) {
	const data = 20 * node.GiB
	roomy, tight := poolWith("/first", 500*node.GiB), poolWith("/second", 25*node.GiB)
	for name, c := range map[string]struct {
		second []pool
		move   node.Move
		want   []string
	}{
		"a live migration copies nothing": {[]pool{tight, tight}, node.LiveMove, nil},
		"a copy must leave the margin":    {[]pool{tight}, node.StorageMove, []string{`24 GiB of the pool "second"`}},
		"a copy fits":                     {[]pool{poolWith("/second", 26*node.GiB)}, node.StorageMove, nil},
		"one host makes no such copy":     {[]pool{tight}, node.SharedNothingMove, nil},
		"the other host's pool is small": {
			[]pool{poolWith("/second", 90*node.GiB), tight}, node.SharedNothingMove,
			[]string{`"second" of qemu+ssh://host1`},
		},
		"a shared pool holds both copies": {
			[]pool{poolWith("/second", 40*node.GiB), poolWith("/second", 40*node.GiB)},
			node.SharedNothingMove, []string{"need 48 GiB"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			var known []*facts
			for _, second := range c.second {
				known = append(known, &facts{pools: map[string]pool{"first": roomy, "second": second}})
			}
			demands := []node.Demand{writing("mail-1", data, c.move)}
			findings := clusterOf(t, len(known), "first", "second").checkRoom(known, demands)
			expectWords(t, blockersIn(findings...), c.want...)
		})
	}
}

func TestStorageThatIsSharedCountsOnceForAll(t *testing.T) {
	uneven := []node.Demand{writing("mail-1", 80*node.GiB), writing("mail-2", 10*node.GiB)}
	even := []node.Demand{writing("mail-1", 60*node.GiB), writing("mail-2", 60*node.GiB)}
	check := func(demands []node.Demand, a, b pool) string {
		known := []*facts{{pools: map[string]pool{"p": a}}, {pools: map[string]pool{"p": b}}}
		return blockersIn(clusterOf(t, 2, "p").checkRoom(known, demands)...)
	}
	shared := poolWith("/p", 100*node.GiB)
	expectWords(t, check(uneven, shared, shared))
	expectWords(t, check(even, shared, shared), "need 124 GiB of what seems to be one file system")
	expectWords(t, check(even, shared, poolWith("/p", 110*node.GiB)))
	busy := pool{folder: "/p", export: "nas:/p", free: 100 * node.GiB}
	later := busy
	later.free += 10 * node.GiB
	expectWords(t, check(even, busy, later), "need 124 GiB")

	// One host's two pools are on one file system, and a guest names the second.
	even[1].Spec.Datastore = "q"
	known := []*facts{{pools: map[string]pool{"p": shared, "q": poolWith("/q", 100*node.GiB)}}}
	expectWords(t, blockersIn(clusterOf(t, 1, "p", "q").checkRoom(known, even)...), `need 128 GiB`, `"p" and "q"`)
}

func TestAHostHasMemoryForTheGuestsThatMigrateToIt(t *testing.T) {
	machine := func(memory node.Bytes) *facts {
		f := &facts{room: platform.Room{Memory: memory}, processors: twoSockets()}
		f.host.CPUs = 1
		return f
	}
	check := func(moves ...node.Move) string {
		demands := []node.Demand{writing("mail-1", 4*node.GiB, moves...), writing("mail-2", 4*node.GiB)}
		known := []*facts{machine(3 * node.GiB), machine(3 * node.GiB)}
		return blockersIn(clusterOf(t, 2, "p").checkRoom(known, demands)...)
	}
	expectWords(t, check())
	expectWords(t, check(node.LiveMove), "host1.invalid/system: The nodes need 4.0 GiB of memory")
}

func networkOf(t *testing.T, inner string) network {
	t.Helper()
	n, err := parseNetwork("<network><name>lan</name>" + inner + "</network>")
	if err != nil {
		t.Fatal(err)
	}
	n.active = true
	return n
}

const twelveAddresses = `<forward mode="route"/><ip address="10.0.0.1" netmask="255.255.255.0"><dhcp>
	<range start="10.0.0.10" end="10.0.0.19"/><range start="10.0.0.30" end="10.0.0.31"/>
	<host mac="52:54:00:00:00:01" ip="10.0.0.10"/><host mac="52:54:00:00:00:02" ip="10.0.0.200"/>
	</dhcp></ip>
	<ip family="ipv6" address="fd00::1" prefix="64"><dhcp><range start="fd00::2" end="fd00::ff"/></dhcp></ip>`

func TestTheDHCPRangeLessWhatOthersHoldIsALimit(t *testing.T) {
	c, n := clusterOf(t, 1, "p"), networkOf(t, twelveAddresses)
	earlier, err := c.addresses.Assign("earlier", n.scope(c.hosts[0]), 1)
	if err != nil {
		t.Fatal(err)
	}
	c.addresses.Release("earlier")
	n.holders[netip.MustParseAddr("10.0.0.11")] = earlier.MACs[0]
	n.holders[netip.MustParseAddr("10.0.0.31")] = "52:54:00:00:00:03"
	expectWords(t, blockersIn(c.checkNetwork(c.hosts[0], n, 10)...))
	expectWords(t, blockersIn(c.checkNetwork(c.hosts[0], n, 11)...),
		"has 12 addresses, of which others hold 2, and the guests need 11")
}

func TestANetworksFaultsComeWithTheirCommands(t *testing.T) {
	bare := networkOf(t, `<forward/><ip address="10.0.0.254" prefix="24"/>`)
	bare.active = false
	expectWords(t, blockersIn(thisHost().networkFaults(bare, nil)...),
		`ip-dhcp-range '<range start="10.0.0.1" end="10.0.0.253"/>' --config`+"\n",
		"virsh -c qemu:///system net-start --network lan")
	expectWords(t, blockersIn(thisHost().networkFaults(networkOf(t, `<forward mode="bridge"/>`), nil)...))

	for addresses, want := range map[string][]string{
		"10.0.0.20-10.0.0.29": nil,
		"10.0.0.5-10.0.0.50":  {"gives out 10.0.0.10-10.0.0.19 by DHCP"},
		"10.0.1.5-10.0.1.50":  {"is 10.0.0.0/24"},
	} {
		static := &guestnet.Static{Range: addresses, Prefix: 24}
		expectWords(t, blockersIn(thisHost().networkFaults(networkOf(t, twelveAddresses), static)...), want...)
	}
}

func TestWhatIsMissingIsMadeBesideWhatIsThere(t *testing.T) {
	h := thisHost()
	expectWords(t, h.missingPool("default", nil).String(), "--target /var/lib/libvirt/images\n")
	expectWords(t, h.missingPool("default", map[string]string{"images": "/var/lib/libvirt/images/"}).String(),
		"has (images)", "--target /var/lib/libvirt/images/default\n")
	subnet, _ := unusedSubnet([]netip.Prefix{netip.MustParsePrefix("192.168.125.1/24")})
	if subnet.String() != "192.168.128.0/22" {
		t.Errorf("the new subnet is %v", subnet)
	}
}

func TestAHostWithoutKVMGetsTheRemedyForItsCause(t *testing.T) {
	const intel = "<feature policy='require' name='vmx'/>"
	expectWords(t, thisHost().kvmRemedy("", true, intel).String(), "sudo modprobe kvm_intel")
	expectWords(t, thisHost().kvmRemedy("", false, intel).String(), "qemu-system-x86")
	expectWords(t, thisHost().kvmRemedy("", true, "").String(), "in the firmware or the outer hypervisor")
}

func TestHugePagesMustCoverAllOfTheGuestsMemory(t *testing.T) {
	guests := slices.Repeat([]node.Demand{{Spec: node.Spec{Memory: node.GiB}}}, 3)
	pages := hugePages{cells: []int{0, 1}, free: map[node.Bytes]node.Bytes{usualHugePage: 2 * node.GiB, node.GiB: 0}}
	expectWords(t, blockersIn(pages.check(thisHost(), guests[:2])))
	expectWords(t, blockersIn(pages.check(thisHost(), guests)),
		"allocpages --add --pagesize 2048K --pagecount 256 --cellno 0", "--pagecount 256 --cellno 1")
}

func TestLoadDoesNotFallBackOnAnEarlierCard(t *testing.T) {
	with := func(name, address string) rpc.DomainInterface {
		addresses := []rpc.DomainIPAddr{{Type: int32(rpc.IPAddrTypeIpv4), Addr: address}}
		return rpc.DomainInterface{Name: name, Addrs: addresses}
	}
	cards := []rpc.DomainInterface{with("lo", "127.0.0.1"), with("eth0", "10.0.0.5"), with("docker0", "172.17.0.1")}
	if address, last := lastAddress(cards); address != "10.0.0.5" || !last {
		t.Errorf("one card gave %s, %v", address, last)
	}
	if _, last := lastAddress(append(cards, rpc.DomainInterface{Name: "eth1"})); last {
		t.Error("a card without an address goes unnoticed")
	}
}

func TestAFullPoolIsALimit(t *testing.T) {
	h := &host{uri: "qemu+unix:///system?socket=" + t.TempDir() + "/none"}
	err := h.blameFullPool(t.Context(), "p", errors.New("unable to write: No space left on device"))
	if limit, ok := errors.AsType[*platform.Limit](err); !ok || limit.Topic != platform.Disk {
		t.Errorf("the error is %v", err)
	}
}

func TestASessionDaemonGetsRemediesThatNeedNoRoot(t *testing.T) {
	h := &host{uri: "qemu+ssh://ann@localhost/session"}
	expectText(t, h.missingPool("default", nil).String(), "$HOME$2", "default /.local/share/libvirt/images", "!/var/lib")
	others := map[string]string{"boxes": "/home/ann/.local/share/libvirt/images"}
	expectText(t, h.missingPool("default", others).String(), "libvirt/images/default")
	expectText(t, h.missingNetwork("default", nil, nil).String(), "platform.bridge", "bridge.conf", "!net-define")
}
