package appliance

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"tilemark/internal/node"
)

var disk = Image{Flavour: node.Embedded, Format: Qcow2}

// system returns a machine with these programs, and with every file that a build reads.
func system(id, user, programs string) (builder, fstest.MapFS) {
	root := fstest.MapFS{
		"etc/os-release": {Data: []byte("NAME=x\nID=" + id + "\nID_LIKE=debian\n")},
		"etc/subuid":     {Data: []byte("ann:100000:65536\n")},
		"usr/share/keyrings/debian-archive-keyring.gpg": {},
		"usr/lib/syslinux/mbr/mbr.bin":                  {},
	}
	for program := range strings.FieldsSeq(programs) {
		root["usr/bin/"+program] = &fstest.MapFile{Mode: 0o755}
	}
	return builder{root: root, path: []string{"/usr/bin"}, self: "/opt/my tools/tilemark", user: user}, root
}

const allTools = "apt-get mmdebstrap fakeroot mke2fs syslinux mcopy qemu-img"

func expectCommands(t *testing.T, err error, want ...string) {
	t.Helper()
	unmet, ok := errors.AsType[*MissingRequirementsError](err)
	if !ok {
		t.Fatalf("the error is %v", err)
	}
	if _, _, commands := unmet.Advice(); !slices.Equal(commands, want) {
		t.Errorf("the commands are:\n%s", strings.Join(commands, "\n"))
	}
}

func TestAPreparedMachineCanBuild(t *testing.T) {
	for user, programs := range map[string]string{"": allTools, "ann": allTools + " newuidmap"} {
		b, _ := system("debian", user, programs)
		if err := b.check(disk, "/cache"); err != nil {
			t.Errorf("as %q: %v", user, err)
		}
	}
}

func TestPackagesWithoutProgramsAreMissedToo(t *testing.T) {
	b, root := system("debian", "", allTools)
	delete(root, "usr/lib/syslinux/mbr/mbr.bin")
	expectCommands(t, b.check(disk, "/cache"),
		"apt-get update", "apt-get install --yes --no-install-recommends syslinux-common")
	if err := b.check(Image{Format: OCI}, "/cache"); err != nil {
		t.Errorf("a container image needs no boot code: %v", err)
	}
}

func TestAllThatStockUbuntuLacksIsFoundAtOnce(t *testing.T) {
	b, root := system("ubuntu", "bob", "apt-get mke2fs")
	delete(root, "usr/share/keyrings/debian-archive-keyring.gpg")
	delete(root, "usr/lib/syslinux/mbr/mbr.bin")
	root["proc/sys/user/max_user_namespaces"] = &fstest.MapFile{Data: []byte("0\n")}
	expectCommands(t, b.check(disk, "/cache"),
		"sudo apt-get update",
		"sudo apt-get install --yes --no-install-recommends "+
			"mmdebstrap debian-archive-keyring fakeroot syslinux syslinux-common mtools qemu-utils gpg uidmap",
		"sudo sysctl user.max_user_namespaces=15000",
		"echo bob:165536:65536 | sudo tee -a /etc/subuid /etc/subgid")
}

func TestASystemWithoutAptBuildsInAContainer(t *testing.T) {
	b, _ := system("rhel", "ann", "dnf")
	expectCommands(t, b.check(Image{Flavour: node.Full, Format: OCI}, "/cache"),
		"sudo dnf install --assumeyes podman",
		"mkdir -p /cache",
		"sudo podman run --rm --privileged --volume '/opt/my tools/tilemark:/usr/local/bin/tilemark:ro' "+
			"--volume /cache:/root/.cache/tilemark docker.io/library/debian:bookworm sh -c 'apt-get update && "+
			"apt-get install --yes --no-install-recommends mmdebstrap debian-archive-keyring && "+
			"tilemark image build --flavour full --format oci'",
		"sudo chown -R ann /cache")
}
