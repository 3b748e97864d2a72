package ssh

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"tilemark/internal/platform"
	"tilemark/internal/study"
)

const topicPorts platform.Topic = "ports"

// PortRange is the ports from First to Last. The zero value stands for any that are free.
type PortRange struct{ First, Last int }

// usualPorts is a range to suggest. It lies below the ports from which Linux connects.
var usualPorts = PortRange{20000, 22999}

func (r PortRange) isSet() bool { return r != PortRange{} }

func (r PortRange) String() string { return fmt.Sprintf("%d-%d", r.First, r.Last) }

// nodes is how many the range has room for. Each takes a block of platform.Ports.
func (r PortRange) nodes() int { return (r.Last - r.First + 1) / platform.Ports }

func (r PortRange) block(n int) PortRange {
	first := r.First + n*platform.Ports
	return PortRange{first, first + platform.Ports - 1}
}

func parsePorts(at study.Section, text string) PortRange {
	if text == "" {
		return PortRange{}
	}
	first, last, _ := strings.Cut(text, "-")
	var r PortRange
	var firstErr, lastErr error
	r.First, firstErr = strconv.Atoi(strings.TrimSpace(first))
	r.Last, lastErr = strconv.Atoi(strings.TrimSpace(last))
	switch {
	case firstErr != nil || lastErr != nil || r.First > r.Last:
		at.Faultf("%s must be a range such as %v, and is %q", at, usualPorts, text)
	case r.First < 1024 || r.Last > 65535:
		at.Faultf("%s must lie within 1024-65535, and is %v", at, r)
	case r.nodes() == 0:
		at.Faultf("%s is too narrow: each node takes %d ports", at, platform.Ports)
	default:
		return r
	}
	return PortRange{}
}

// Connect implements platform.Connector.
func (m *machine) Connect(ctx context.Context, addresses []string) (string, error) {
	return call(ctx, m, connectRoute, addresses)
}

// portsAtOnce is how many a host listens on at a time while they are tried.
const portsAtOnce = 256

// CheckPorts implements platform.Firewalled. It tries every port of the range, or else one that the kernel chooses.
func (m *machine) CheckPorts(ctx context.Context, clients []platform.Client) []platform.Finding {
	blocked, err := m.tryPorts(ctx, clients)
	if _, closeErr := call(ctx, m, closePortsRoute, none{}); err == nil {
		err = closeErr
	}
	switch {
	case errors.As(err, new(unusable)):
		return nil // that host has a finding of its own
	case err != nil:
		message := fmt.Sprintf("Its ports could not be tried: %v.", err)
		return []platform.Finding{platform.Block(platform.System, message, "")}
	case len(blocked) == 0:
		return []platform.Finding{platform.OKf(topicPorts, "Its applications can be reached at %s.", m.address)}
	}

	ports, remedy := m.ports, fmt.Sprintf("Open TCP ports %v", m.ports)
	if !ports.isSet() {
		ports, remedy = usualPorts, fmt.Sprintf("Set platform.ports to a range such as %v, and open that", usualPorts)
	}
	finding := platform.Block(topicPorts, "Its applications cannot be reached "+strings.Join(blocked, ", or ")+".",
		remedy+" in its firewall, and in any security group on the way. "+
			"If "+m.address+" is not where load reaches it, set platform.addresses.")
	commands, _ := call(ctx, m, firewallRoute, ports) // the finding stands without them
	return m.fromController([]platform.Finding{finding.WithCommands(commands...)})
}

// tryPorts returns a phrase for each client that fails to connect to the first such batch of ports.
func (m *machine) tryPorts(ctx context.Context, clients []platform.Client) ([]string, error) {
	for first := m.ports.First; first <= m.ports.Last; first += portsAtOnce {
		open, err := call(ctx, m, openPortsRoute, PortRange{first, min(first+portsAtOnce-1, m.ports.Last)})
		if err != nil {
			return nil, err
		}
		addresses := make([]string, len(open))
		for i, port := range open {
			addresses[i] = m.addressOf(port)
		}
		blocked, err := platform.Gather(clients, func(client platform.Client) ([]string, error) {
			failure, err := client.Connect(ctx, addresses)
			if failure == "" {
				return nil, err
			}
			return []string{fmt.Sprintf("from %s (%s)", client.Name, failure)}, err
		})
		if err != nil || len(blocked) > 0 {
			return blocked, err
		}
	}
	return nil, nil
}
