//go:build accept && linux

package accept

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"tilemark/internal/platform"
)

// firewall lets only ssh into one of the ssh lab's machines until the test ends.
// It returns a function that runs a line as root in that machine's network.
func firewall(t *testing.T, machine, verdict string) (asRoot func(line string)) {
	pid, err := os.ReadFile(filepath.Join(lab(t, "LAB_SSH_DIR"), machine, "pid"))
	if err != nil {
		t.Fatal(err)
	}
	asRoot = func(line string) {
		t.Helper()
		enter := exec.Command("nsenter", "--net", "--target", strings.TrimSpace(string(pid)), "sh", "-c", line)
		if output, err := enter.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", line, err, output)
		}
	}
	asRoot(platform.Command("/usr/sbin/nft", `table inet filter { chain input {
		type filter hook input priority 0
		iif lo accept; tcp dport 22 accept; tcp flags & (syn | ack) == syn `+verdict+`
	}; }`))
	t.Cleanup(func() { asRoot("/usr/sbin/nft delete table inet filter") })
	return asRoot
}

func TestLabAFirewallOnAnSSHHost(t *testing.T) {
	binary, asRoot := build(t), firewall(t, "a", "drop")
	study := sets("platform="+sshHosts(t, "lab-a"), "platform.ports=20000-20299", "load.users=30", "relax=100",
		"platform.shared=true", briefTiming)
	said := command(t, binary, 4, slices.Concat([]string{"run", "--out", outFolder(t)}, study)...)
	commands := printedCommands(said)
	if !strings.Contains(said, "lab-a: Its applications cannot be reached from this machine") || len(commands) != 1 {
		t.Fatal("the run was not refused with a command that opens the ports")
	}
	// The lab's user has no sudo, so the line that ssh would pass on is run here.
	passedOn, err := exec.Command("sh", "-c", `ssh() { shift 4; echo "$1"; }; `+commands[0]).Output()
	if err != nil {
		t.Fatal(err)
	}
	asRoot(`sudo() { PATH=/usr/sbin "$@"; }; ` + string(passedOn))
	run(t, binary, 0, study...)
	sshLab(t).expectOnly(t)
}

// A host that holds no node need not be reached, but one of a full stack must be, by drivers and by the other tiers.
func TestLabOnlyPortsThatAreNeededMustBeOpen(t *testing.T) {
	binary := build(t)
	firewall(t, "b", "reject with tcp reset")
	study := sets("platform="+sshHosts(t, "lab-a, lab-b"), "load.users=30", "nodes.auction.host=lab-a")
	command(t, binary, 0, append([]string{"plan"}, study...)...)

	said := command(t, binary, 4, slices.Concat([]string{"plan"},
		sets("platform="+sshHosts(t, "lab-a, lab-b"), "load.users=30", "workload={kind: auction, stack: full}"))...)
	for _, want := range []string{"from this machine", "from host lab-a", "Set platform.ports"} {
		if !strings.Contains(said, want) {
			t.Errorf("the refusal lacks %q", want)
		}
	}
}
