package ssh

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/record"
	"tilemark/internal/study"
)

// listening is a platform whose nodes only listen where their agents would.
type listening struct {
	platform.Platform
	t *testing.T
}

type listeningNode struct {
	platform.Node
	net.Listener
}

func (listening) Check(context.Context, node.RunID, []node.Demand) []platform.Finding {
	return []platform.Finding{platform.Warn(platform.CPU, "Seen.", "Mend.").WithCommands("echo $$ | sudo tee 'a b'")}
}

func (l listening) Create(_ context.Context, _ node.Spec, identity node.Identity) (platform.Node, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(identity.FirstPort))
	if err == nil {
		l.t.Cleanup(func() { listener.Close() })
	}
	return listeningNode{Listener: listener}, err
}

func (n listeningNode) Describe() record.Node { return record.Node{Held: n.Addr().String()} }

func (n listeningNode) Remove(context.Context) error { return n.Close() }

// direct takes requests to a host's routes, in place of ssh.
type direct struct{ http.Handler }

func (d direct) RoundTrip(r *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	d.ServeHTTP(recorder, r)
	return recorder.Result(), nil
}

// connected returns a machine whose host has the files of a root folder.
func connected(t *testing.T, ports PortRange, files map[string]string) *machine {
	h := &host{Platform: listening{t: t}, ports: newHostPorts(ports, "127.0.0.1")}
	h.ports.root = t.TempDir()
	for name, content := range files {
		path := filepath.Join(h.ports.root, name)
		err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600))
		if err != nil {
			t.Fatal(err)
		}
	}
	return &machine{
		login: login{host: "a", config: "my config"}, ports: ports, address: "127.0.0.1",
		client: &http.Client{Transport: direct{h.routes()}},
	}
}

// freePorts returns a range that nothing uses, below the ports from which other tests connect.
func freePorts(t *testing.T, count int) PortRange {
	for first := 10000 + os.Getpid()%5000; first < 30000; first += count {
		ports := PortRange{first, first + count - 1}
		listeners, _ := newHostPorts(ports, "127.0.0.1").listen(ports)
		closeAll(listeners)
		if len(listeners) == count {
			return ports
		}
	}
	t.Fatal("no ports are free")
	return PortRange{}
}

func wantBlocker(t *testing.T, findings []platform.Finding, parts ...string) {
	t.Helper()
	i := slices.IndexFunc(findings, func(f platform.Finding) bool { return f.Severity == platform.Blocker })
	if i < 0 != (len(parts) == 0) {
		t.Fatalf("got %q, want a blocker with %q", findings, parts)
	}
	for _, part := range parts {
		if !strings.Contains(findings[i].String(), part) {
			t.Errorf("%q lacks %q", findings[i], part)
		}
	}
}

func TestPortsMustBeARange(t *testing.T) {
	for text, want := range map[string]string{
		"20000-20011": "", "20000": "must be a range", "b-a": "must be a range", "3000-2000": "must be a range",
		"80-2000": "within 1024-65535", "60000-70000": "within 1024-65535", "20000-20010": "each node takes 12",
	} {
		source := "platform: {kind: ssh, hosts: [a], ports: " + text + "}\nworkload: auction\nload: {users: 1}\n"
		document, err := study.Read(study.Source{Name: "s.yaml", Text: []byte(source)}, study.Options{})
		if err != nil {
			t.Fatal(err)
		}
		Kind().Open(document.Study.Platform.Settings, nil)
		err = document.Err()
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestRunningOutOfPortsIsALimitOfTheSetup(t *testing.T) {
	ports := freePorts(t, 3*platform.Ports)
	m := connected(t, ports, nil)
	app, driver := node.Demand{Spec: node.Spec{Role: "app"}}, node.Demand{Spec: node.Spec{Role: node.Driver}}
	wantBlocker(t, m.Check(t.Context(), "", []node.Demand{app, app, app, driver}))
	wantBlocker(t, m.Check(t.Context(), "", []node.Demand{app, app, app, app}), "room for 3 nodes", "platform.ports")

	// Another program spoils the second block.
	other, err := net.Listen("tcp", m.addressOf(ports.block(1).Last))
	if err != nil {
		t.Fatal(err)
	}
	defer other.Close()
	create := func(block int) platform.Node {
		created, err := m.Create(t.Context(), app.Spec, node.Identity{})
		if want := m.addressOf(ports.block(block).First); err != nil || created.Describe().Held != want {
			t.Fatalf("want a node at %s: %v", want, err)
		}
		return created
	}
	first := create(0)
	create(2)
	_, err = m.Create(t.Context(), app.Spec, node.Identity{})
	if limit, ok := errors.AsType[*platform.Limit](err); !ok || limit.Topic != topicPorts {
		t.Errorf("a third node gives %#v", err)
	}
	if err := first.Remove(t.Context()); err != nil {
		t.Fatal(err)
	}
	create(0)
}

func TestTheRangeMustNotOverlapTheSourcePorts(t *testing.T) {
	const settings = "proc/sys/net/ipv4/ip_local_"
	for reserved, want := range map[string][]string{
		"8080": {"overlaps", "ip_local_reserved_ports=8080,30000-33000"}, "8080,32000-33000": nil,
	} {
		m := connected(t, PortRange{30000, 33000},
			map[string]string{settings + "port_range": "32768\t60999\n", settings + "reserved_ports": reserved})
		wantBlocker(t, m.Check(t.Context(), "", []node.Demand{{}}), want...)
	}
}

// blocking is a client behind a firewall that blocks one address.
type blocking string

func (b blocking) Connect(ctx context.Context, addresses []string) (string, error) {
	if slices.Contains(addresses, string(b)) {
		return string(b) + " timed out", nil
	}
	return platform.Connect(ctx, addresses)
}

func TestOneBlockedPortIsFoundWithTheFirewallsCommand(t *testing.T) {
	ports := freePorts(t, portsAtOnce+10)
	withColon := strings.Replace(ports.String(), "-", ":", 1)
	for file, command := range map[string]string{
		"run/firewalld/lock": "firewall-cmd --permanent --add-port=" + ports.String() + "/tcp",
		"etc/ufw/ufw.conf":   "ufw allow " + withColon + "/tcp",
		"usr/sbin/nft":       "tcp dport " + ports.String() + " accept",
		"usr/sbin/iptables":  "--dport " + withColon + " -j ACCEPT",
	} {
		m := connected(t, ports, map[string]string{file: "ENABLED=yes\n"})
		clients := []platform.Client{{Name: "host a", Connector: m}, {Name: "host b", Connector: blocking("")}}
		wantBlocker(t, m.CheckPorts(t.Context(), clients))
		clients[1].Connector = blocking(m.addressOf(ports.Last))
		wantBlocker(t, m.CheckPorts(t.Context(), clients), "reached from host b (", "ssh -t -F 'my config' a ", command)
		if failure, _ := m.Connect(t.Context(), []string{m.addressOf(ports.Last)}); failure == "" {
			t.Error("the host still listens")
		}
	}
}

func TestAHostsCommandsRunThereUnchanged(t *testing.T) {
	got := connected(t, PortRange{}, nil).Check(t.Context(), "", nil)[0].Commands
	want := platform.Command("ssh", "-t", "-F", "my config", "a", "echo $$ | sudo tee 'a b'")
	if !slices.Equal(got, []string{want}) {
		t.Errorf("got %q, want %q", got, want)
	}
}
