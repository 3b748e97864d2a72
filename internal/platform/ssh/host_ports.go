package ssh

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"k8s.io/utils/cpuset"

	"tilemark/internal/node"
	"tilemark/internal/platform"
)

// hostPorts deals out a host's range of ports.
type hostPorts struct {
	ports PortRange
	bind  string
	// root is "/" but in tests.
	root string

	mu sync.Mutex
	// next is the block to try first. starting holds the first ports of those whose agents do not listen yet.
	next     int
	starting map[int]bool
	// trial holds the listeners that clients are trying to reach.
	trial []net.Listener
}

func newHostPorts(ports PortRange, bind string) *hostPorts {
	return &hostPorts{ports: ports, bind: bind, root: "/", starting: map[int]bool{}}
}

// listen opens those of some ports that are free.
func (h *hostPorts) listen(ports PortRange) ([]net.Listener, error) {
	var listeners []net.Listener
	for port := ports.First; port <= ports.Last; port++ {
		listener, err := net.Listen("tcp", net.JoinHostPort(h.bind, strconv.Itoa(port)))
		if errors.Is(err, syscall.EADDRINUSE) {
			continue
		}
		if err != nil {
			closeAll(listeners)
			return nil, err
		}
		listeners = append(listeners, listener)
	}
	return listeners, nil
}

func closeAll(listeners []net.Listener) {
	for _, listener := range listeners {
		listener.Close()
	}
}

// take returns the first port of a free block. The node's agent keeps the block by
// listening there, so that it is free again when the node ends. started must follow.
func (h *hostPorts) take() (int, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for range h.ports.nodes() {
		block := h.ports.block(h.next)
		h.next = (h.next + 1) % h.ports.nodes()
		if h.starting[block.First] {
			continue
		}
		listeners, err := h.listen(block)
		if err != nil {
			return 0, err
		}
		closeAll(listeners)
		if len(listeners) == platform.Ports {
			h.starting[block.First] = true
			return block.First, nil
		}
	}
	return 0, platform.Exhausted(topicPorts, fmt.Errorf(
		"platform.ports (%v) has no %d free ports in a row left for another node; widen it", h.ports, platform.Ports))
}

// started says that a block's agent listens, or never will.
func (h *hostPorts) started(first int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.starting, first)
}

// openTrial listens on some ports in place of the last ones, and returns those that were free.
func (h *hostPorts) openTrial(ports PortRange) (open []int, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	closeAll(h.trial)
	h.trial, err = h.listen(ports)
	for _, listener := range h.trial {
		open = append(open, listener.Addr().(*net.TCPAddr).Port)
	}
	return open, err
}

func (h *hostPorts) closeTrial() {
	h.mu.Lock()
	defer h.mu.Unlock()
	closeAll(h.trial)
	h.trial = nil
}

// needs reports whether a node takes a block. A driver listens only for the controller, which comes through ssh.
func (h *hostPorts) needs(spec node.Spec) bool { return h.ports.isSet() && spec.Role != node.Driver }

func (h *hostPorts) check(demands []node.Demand) (findings []platform.Finding) {
	count := 0
	for _, demand := range demands {
		if h.needs(demand.Spec) {
			count++
		}
	}
	if count > h.ports.nodes() {
		findings = append(findings, platform.Block(topicPorts,
			fmt.Sprintf("Its %d nodes need %d ports, and platform.ports (%v) has room for %d nodes.",
				count, count*platform.Ports, h.ports, h.ports.nodes()),
			"Widen platform.ports, or lower the load."))
	}
	if count > 0 {
		findings = append(findings, h.checkSourcePorts()...)
	}
	return findings
}

func (h *hostPorts) read(path string) string {
	text, _ := os.ReadFile(filepath.Join(h.root, path)) // a setting that is not there is empty
	return strings.TrimSpace(string(text))
}

// checkSourcePorts refuses a range from which an outgoing connection could take a port before its application does.
func (h *hostPorts) checkSourcePorts() []platform.Finding {
	var source PortRange
	if _, err := fmt.Sscan(h.read("proc/sys/net/ipv4/ip_local_port_range"), &source.First, &source.Last); err != nil {
		return nil
	}
	listed := h.read("proc/sys/net/ipv4/ip_local_reserved_ports")
	reserved, _ := cpuset.Parse(listed) // the kernel writes ports as it writes CPUs
	for port := max(source.First, h.ports.First); port <= min(source.Last, h.ports.Last); port++ {
		if reserved.Contains(port) {
			continue
		}
		setting := "net.ipv4.ip_local_reserved_ports=" + strings.TrimPrefix(listed+","+h.ports.String(), ",")
		overlap := platform.Block(platform.System,
			fmt.Sprintf("platform.ports (%v) overlaps the ports from which it connects (%v).", h.ports, source),
			"Choose a range outside of those, or reserve this one.")
		return []platform.Finding{overlap.WithCommands(asRoot("sysctl", "-w", setting))}
	}
	return nil
}

// firewallCommands open a range in the firewall that the host appears to use.
func (h *hostPorts) firewallCommands(ports PortRange) []string {
	withColon := fmt.Sprintf("%d:%d", ports.First, ports.Last)
	switch {
	case h.has("run/firewalld"):
		option := "--add-port=" + ports.String() + "/tcp"
		return []string{asRoot("firewall-cmd", option), asRoot("firewall-cmd", "--permanent", option)}
	case slices.Contains(strings.Fields(h.read("etc/ufw/ufw.conf")), "ENABLED=yes"):
		return []string{asRoot("ufw", "allow", withColon+"/tcp")}
	case h.has("usr/sbin/nft") && !h.has("etc/iptables/rules.v4"):
		// The chain is the one that nftables' own examples and Debian's configuration have.
		rule := "nft insert rule inet filter input tcp dport " + ports.String() + " accept"
		return []string{asRoot(strings.Fields(rule)...)}
	case h.has("usr/sbin/iptables"):
		return []string{asRoot("iptables", "-I", "INPUT", "-p", "tcp", "--dport", withColon, "-j", "ACCEPT")}
	}
	return nil
}

func (h *hostPorts) has(path string) bool {
	_, err := os.Stat(filepath.Join(h.root, path))
	return err == nil
}

func asRoot(words ...string) string {
	if os.Geteuid() == 0 {
		return platform.Command(words...)
	}
	return "sudo " + platform.Command(words...)
}
