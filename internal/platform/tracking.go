package platform

import (
	"fmt"
	"net"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize"

	"tilemark/internal/node"
)

// Connections is the topic of the kernel's table of tracked connections.
const Connections Topic = "connections"

// Tracking is a kernel's table of tracked connections, which firewalls and NAT need. Once it is full, the kernel drops
// packets, which users would see as the platform's timeouts.
type Tracking struct {
	// Max is the table's size, or 0 if the kernel has none.
	Max int
	// InUse is true if connections are entered in it.
	InUse bool
}

// ReadTracking returns the table of our own network namespace, from a folder like /proc.
func ReadTracking(proc string) Tracking {
	read := func(name string) (value int) {
		text, _ := os.ReadFile(filepath.Join(proc, "sys/net/netfilter", name))
		_, _ = fmt.Sscan(string(text), &value) // without the module there is no file, and no table
		return value
	}
	t := Tracking{Max: read("nf_conntrack_max")}
	if t.Max > 0 && read("nf_conntrack_count") == 0 {
		sendToSelf() // the table is empty on a quiet machine too
	}
	t.InUse = read("nf_conntrack_count") > 0
	return t
}

func sendToSelf() {
	socket, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		return
	}
	defer socket.Close()
	_, _ = socket.WriteTo([]byte{0}, socket.LocalAddr())
}

// Check refuses nodes and drivers whose connections would fill the table.
func (t Tracking) Check(demands []node.Demand) []Finding {
	if !t.InUse || t.Max == 0 {
		return nil
	}
	var drivers, nodes int
	for _, d := range demands {
		if d.Spec.Role == node.Driver {
			drivers += d.Needs.Descriptors
		} else {
			nodes += d.Needs.Descriptors
		}
	}
	// A connection between a driver and a node on one host has one entry.
	need := drivers
	if need == 0 {
		need = nodes
	}
	needed, size := humanize.Comma(int64(need)), humanize.Comma(int64(t.Max))
	if need <= t.Max-t.Max/10 { // the rest is for other programs, and for connections that have just closed
		return []Finding{
			OKf(Connections, "The kernel can track %s connections, and the run makes about %s.", size, needed),
		}
	}
	// A search will go on to higher loads, so the remedy gives at least the size that large machines start with.
	const usualSize = 262144
	return []Finding{Block(Connections,
		fmt.Sprintf("The run makes about %s connections, and the kernel can track only %s in all.", needed, size),
		"A tenth of those must stay free. Enlarge its table, or lower the load.",
	).WithCommands(fmt.Sprintf("sudo sysctl -w net.netfilter.nf_conntrack_max=%d", max(4*need, usualSize)))}
}
