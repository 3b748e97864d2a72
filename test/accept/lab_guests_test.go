//go:build accept && linux

package accept

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"tilemark/internal/appliance"
	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/platform/libvirt"
	"tilemark/internal/storage/iofilter"
)

// guestFile returns a small file of a guest, through its guest agent.
func guestFile(t *testing.T, host, domain, path string) string {
	t.Helper()
	tell := func(command string) []byte {
		return []byte(strings.Join(tool(t, "virsh", "-c", host, "qemu-agent-command", domain, command), " "))
	}
	var opened struct{ Return int }
	var read struct {
		Return struct {
			Bytes []byte `json:"buf-b64"`
		}
	}
	err := json.Unmarshal(tell(fmt.Sprintf(`{"execute":"guest-file-open","arguments":{"path":%q}}`, path)), &opened)
	if err == nil {
		command := fmt.Sprintf(`{"execute":"guest-file-read","arguments":{"handle":%d}}`, opened.Return)
		err = json.Unmarshal(tell(command), &read)
	}
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(string(read.Return.Bytes))
}

// threadCPUs returns the distinct lists of CPUs on which the threads of a guest's QEMU may run.
func threadCPUs(domain string) []string {
	lists, allowed := map[string]bool{}, regexp.MustCompile(`Cpus_allowed_list:\s*(\S+)`)
	processes, _ := filepath.Glob("/proc/[0-9]*")
	for _, process := range processes {
		if line, _ := os.ReadFile(process + "/cmdline"); !strings.Contains(string(line), "guest="+domain+",") {
			continue
		}
		threads, _ := filepath.Glob(process + "/task/*/status")
		for _, file := range threads {
			status, _ := os.ReadFile(file) // the thread may have ended
			if match := allowed.FindSubmatch(status); match != nil {
				lists[string(match[1])] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(lists))
}

func openPinning(t *testing.T, host string, filters iofilter.Chain) labRun {
	s := libvirt.Defaults()
	s.Hosts, s.Datastores, s.Emulate, s.Pin = []string{host}, []string{"shared"}, true, true
	s.Filters = filters
	return newLabRun(t, libvirtLab(t), libvirt.New(s, func(node.Flavour) platform.Appliance {
		return appliance.Image{Flavour: node.Embedded, Format: appliance.Qcow2}
	}, staticBuild(t), nil))
}

func TestAGuestUsesItsQueuesInLab(t *testing.T) {
	host := libvirtHosts(t)[0]
	r := openPinning(t, host, iofilter.Chain{{Kind: "null", Settings: &iofilter.Null{}}})
	spec := r.spec("a", 2)
	r.lease(spec)
	t.Log("RESULT", r.create(spec).Describe().Held)
	domain := "tilemark-" + string(r.id) + "-a"
	// The second queue of each is there only while the guest's driver uses it.
	guestFile(t, host, domain, "/sys/class/net/eth0/queues/rx-1/rps_flow_cnt")
	for _, disk := range []string{"vda", "vdb"} { // the second is the filtered one
		if cpus := guestFile(t, host, domain, "/sys/block/"+disk+"/mq/1/cpu_list"); cpus != "1" {
			t.Errorf("the second queue of %s serves the CPUs %q", disk, cpus)
		}
	}
}

func TestAGuestIsPinnedUntilGuestsOutnumberTheCPUsInLab(t *testing.T) {
	host := libvirtHosts(t)[0]
	r := openPinning(t, host, nil)
	spec := r.spec("a", 1)
	r.lease(spec)
	guest, domain := r.create(spec), "tilemark-"+string(r.id)+"-a"
	own := fmt.Sprint(guest.Describe().Placement.CPUs[0])
	if got := threadCPUs(domain); !slices.Equal(got, []string{own}) {
		t.Errorf("the threads of a guest on CPU %s may run on %v", own, got)
	}
	r.lease(r.spec("large", 4096))
	pins := strings.Join(slices.Concat(
		tool(t, "virsh", "-qc", host, "vcpupin", domain), tool(t, "virsh", "-qc", host, "emulatorpin", domain),
		tool(t, "virsh", "-qc", host, "iothreadinfo", domain)), " ")
	if strings.Count(pins, " 0-") != 3 || guest.Describe().Pinned {
		t.Errorf("beside too many others it has the pins %q, and is described as %+v", pins, guest.Describe())
	}
}
