//go:build accept && linux

package accept

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"tilemark/internal/platform"
	"tilemark/internal/runfolder"
)

// stockAccount is a login to the stock lab, by its name in the lab's ssh configuration.
type stockAccount string

const (
	// stockUser is the ordinary user "lab", who may use sudo without a password.
	stockUser stockAccount = "stock"
	stockRoot stockAccount = "stock-root"
)

// stockPatience is how long anything may take on an emulated machine whose host is busy.
const stockPatience = 10 * time.Minute

// stockMachine is the stock lab's guest, with a fresh tilemark on its PATH.
type stockMachine struct {
	t *testing.T
	// config is for ssh, and binary is the same tilemark on this side.
	config, binary string
}

var stockInstalled sync.Once

func stockLab(t *testing.T) stockMachine {
	t.Helper()
	// Without symbols, there is a third less to copy.
	m := stockMachine{t: t, config: lab(t, "LAB_STOCK_SSH_CONFIG"), binary: build(t, "-ldflags=-s")}
	stockInstalled.Do(func() {
		m.must(stockRoot, platform.Command("install", m.share(m.binary), "/usr/local/bin/tilemark"))
	})
	return m
}

// share copies a file to where the guest can read it until the test ends, and returns its path there.
func (m stockMachine) share(path string) string {
	m.t.Helper()
	shared := filepath.Join(lab(m.t, "LAB_STOCK_SHARE"), filepath.Base(path))
	tool(m.t, "install", "-m", "755", path, shared)
	m.t.Cleanup(func() { os.Remove(shared) })
	return "/mnt/" + filepath.Base(path)
}

// login returns a command that runs a script in a login shell, which stays the parent of what it starts.
func (m stockMachine) login(account stockAccount, script string) *exec.Cmd {
	remote := platform.Command("bash", "--login", "-c", script+"\nexit $?")
	return exec.Command("ssh", "-F", m.config, string(account), remote)
}

// try runs a script in a login shell, and returns all that it printed and its exit code.
func (m stockMachine) try(account stockAccount, script string) (output string, code int) {
	m.t.Helper()
	cmd := m.login(account, script)
	printed, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		m.t.Fatal(err)
	}
	m.t.Logf("%s$ %s\n%s", account, script, printed)
	return strings.TrimSpace(string(printed)), cmd.ProcessState.ExitCode()
}

// must is try for a script that has to succeed.
func (m stockMachine) must(account stockAccount, script string) string {
	m.t.Helper()
	output, code := m.try(account, script)
	if code != 0 {
		m.t.Fatalf("%q exited with %d", script, code)
	}
	return output
}

// fetch reads a run folder that is in the guest.
func (m stockMachine) fetch(folder string) runfolder.Run {
	m.t.Helper()
	archive, err := m.login(stockRoot, platform.Command("tar", "-C", folder, "-c", ".")).Output()
	if err != nil {
		m.t.Fatalf("pack %s: %v", folder, err)
	}
	dir := m.t.TempDir()
	unpack := exec.Command("tar", "-C", dir, "-x")
	unpack.Stdin = bytes.NewReader(archive)
	if output, err := unpack.CombinedOutput(); err != nil {
		m.t.Fatalf("%v\n%s", err, output)
	}
	return read(m.t, dir)
}

// await polls until something is so.
func (m stockMachine) await(what string, done func() bool) {
	m.t.Helper()
	for deadline := time.Now().Add(stockPatience); !done(); time.Sleep(time.Second) {
		if time.Now().After(deadline) {
			m.t.Fatalf("still waiting until %s", what)
		}
	}
}

// printedCommands returns the commands to paste in what tilemark has printed.
func printedCommands(output string) (commands []string) {
	for line := range strings.Lines(output) {
		command, indented := strings.CutPrefix(line, platform.CommandIndent)
		if indented && !strings.HasPrefix(command, " ") {
			commands = append(commands, strings.TrimSpace(command))
		}
	}
	return commands
}
