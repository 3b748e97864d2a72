package power

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

func shell(script string) string { return fmt.Sprintf("kind: command, command: [sh, -c, %q]", script) }

func TestCommand(t *testing.T) {
	open(t, shell("echo 231.5")).reads(231.5)
	open(t, shell(`echo retrying 2 times >&2; printf ' 80 W\r\n'`)).reads(80)
	for script, want := range map[string]string{
		"echo 0": "0 W", "echo 4294967295": "cannot be right", "echo 1; echo 2": "one line", "echo 1,5": "one line", "echo 2 kW": "one line", "echo 5; exit 3": "exit status 3",
	} {
		if b := open(t, shell(script)); !strings.Contains(b.warnings, want) {
			t.Errorf("%s: the warnings are %q, want %q", script, b.warnings, want)
		}
	}
	refused(t, "kind: command, command: no-such-meter", "not found")
}

func TestACommandsWordsAreRedacted(t *testing.T) {
	t.Setenv("PASSWORD", password)
	b := open(t, shell("echo bad login $PASSWORD; exit 1"), `kind: prometheus, metric: w, user: u, password: "${PASSWORD}", url: `+serveMetrics(t, func() string { return "w 1" }))
	if !strings.Contains(b.warnings, "bad login ${PASSWORD}") {
		t.Errorf("the warnings are %q", b.warnings)
	}
	wantAbsent(t, b.step(0, 0), "bad login ${PASSWORD}")
}

func TestACommandThatHangsIsEnded(t *testing.T) {
	file := filepath.Join(t.TempDir(), "pid")
	b, err := tryOpen(t, time.Second, nil, shell("echo $$ >"+file+"; exec sleep 60"))
	if err != nil || !strings.Contains(b.warnings, "no answer") || b.Close() != nil {
		t.Fatal(err, b.warnings)
	}
	text, _ := os.ReadFile(file)
	if pid, err := strconv.Atoi(strings.TrimSpace(string(text))); err != nil || syscall.Kill(pid, 0) == nil {
		t.Errorf("the process %q still runs: %v", text, err)
	}
}
