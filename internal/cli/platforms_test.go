package cli_test

import (
	"cmp"
	"path/filepath"
	"strings"
	"testing"
)

func TestBadPlatformsAreRefusedBeforeAnyHostIsReached(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	for _, c := range [][3]string{
		{"{kind: ssh}", "", "hosts"},
		{"{kind: ssh, hosts: [-oProxyCommand=x]}", "", "is no host"},
		{"{kind: ssh, hosts: [a, a]}", "", "listed twice"},
		{"{kind: ssh, hosts: [a], addresses: [x, y]}", "", "2 items for 1 hosts"},
		{"{kind: ssh, hosts: [a], datastores: [data]}", "", "must start with a slash"},
		{"{kind: ssh, hosts: [alpha]}", "nodes.auction.host=alhpa", `did you mean "alpha"`},
		{"{kind: docker, hosts: [engine]}", "", "unix:///PATH"},
		{"{kind: docker, network: overlay}", "", "bridge"},
		{"{kind: docker}", "nodes.auction.datastore=fast", "cannot be honoured"},
		{"{kind: docker, inside: {kind: ssh}}", "", "the only choice is libvirt"},
		{"{kind: docker, pin: true, inside: {kind: libvirt}}", "", "set it there"},
		{"{kind: kubernetes, hosts: absent, namespace: My_Space}", "", "lowercase"},
		{"{kind: kubernetes, hosts: absent, selector: {pool: a b}}", "", `cannot have "a b"`},
		{"{kind: kubernetes, hosts: absent, requests: 150%}", "", "100%"},
		{"{kind: local}", "failover={node: auction-app-1, evict: true}", "cannot evict"},
		{"{kind: libvirt, hosts: [a]}", "", "libvirt URI"},
		{"{kind: libvirt, numa_nodes: first}", "", "whole number"},
		{"{kind: libvirt, network: default, bridge: br0}", "", "keep one"},
		{"{kind: libvirt}", "nodes.auction.unlimited=true", "cannot have unlimited CPUs"},
		{"{kind: docker, inside: {kind: libvirt}}", "nodes.auction.unlimited=true", "cannot have unlimited CPUs"},
		{"{kind: libvirt, devices: {auction: <hostdev>}}", "", "not valid"},
		{"{kind: libvirt, datastores: [a, a]}", "", "listed twice"},
		{"{kind: libvirt}", "relax=0.5", "at least 1"},
	} {
		d.start("plan", "--set", "platform="+c[0], "--set", cmp.Or(c[1], "seed=1")).end(2, c[2])
	}
	d.write("taken.tar", "")
	d.start("image", "build", "--flavour", "ful", "--format", "iso").end(2, `did you mean "full"`, "oci, qcow2 and ova")
	d.start("image", "build", "--push").end(2, "names no registry")
	d.start("image", "build", "--out", "taken.tar").end(2, "exists")
}

func TestAPasswordInAURLThatIsRefusedIsNotShown(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	for _, url := range []string{"user@domain:hush@127.0.0.1:1", "https://user@domain:2024#hush@127.0.0.1:1/sdk"} {
		if p := d.start("plan", "--set", "platform.kind=vsphere", "--set", "platform.hosts="+url).end(2, "URL"); strings.Contains(p.stderr.String(), "hush") {
			t.Error(&p.stderr)
		}
	}
}

func TestAHostFromTheEnvironmentIsNeverShown(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.env = []string{"ENGINE=" + filepath.Join(t.TempDir(), "hush-hush")}
	d.write("s.yaml", "platform: {kind: docker, hosts: \"unix://${ENGINE}\"}\nworkload: auction\nload: {users: 30}")
	for _, command := range []string{"plan", "run", "doctor", "clean"} {
		if p := d.start(command, "s.yaml").end(4, "${ENGINE}"); strings.Contains(p.stdout.String()+p.stderr.String(), "hush") {
			t.Errorf("%s said:\n%s%s", command, &p.stdout, &p.stderr)
		}
	}
}
