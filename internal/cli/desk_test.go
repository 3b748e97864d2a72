package cli_test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"tilemark/internal/cli"
	"tilemark/internal/record"
)

// asProduct makes the test binary act as tilemark. The local platform passes it on to nodes.
const asProduct = "TILEMARK_TEST_MAIN=1"

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == asApplication {
		os.Exit(playApplication(os.Args[2:]))
	}
	if name, _, _ := strings.Cut(asProduct, "="); os.Getenv(name) != "" {
		os.Exit(cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
	}
	// These tests mostly wait for their steps to end. A -parallel that is given is read later, and wins.
	if err := flag.Set("test.parallel", strconv.Itoa(max(4, runtime.GOMAXPROCS(0)))); err != nil {
		log.Fatal(err)
	}
	os.Exit(m.Run())
}

// desk is an empty working folder and an empty scratch folder, with a space and an accent in their paths.
type desk struct {
	t            *testing.T
	dir, scratch string
	env          []string
	// shell, if set, is run by sh before it becomes tilemark.
	shell string
	// alone leaves a run to judge other programs as a user's would. Otherwise it is told of the tests beside it.
	alone bool
}

func newDesk(t *testing.T) *desk {
	if runtime.GOOS != "linux" {
		t.Skip("the local platform needs Linux")
	}
	root := t.TempDir()
	d := &desk{t: t, dir: filepath.Join(root, "my café"), scratch: filepath.Join(root, "scratch é")}
	for _, dir := range []string{d.dir, d.scratch} {
		if err := os.Mkdir(dir, 0o700); err != nil {
			t.Fatal(err)
		}
	}
	return d
}

func (d *desk) write(name, text string) {
	d.t.Helper()
	if err := os.WriteFile(filepath.Join(d.dir, name), []byte(text), 0o600); err != nil {
		d.t.Fatal(err)
	}
}

// process is a running tilemark.
type process struct {
	*exec.Cmd
	t      *testing.T
	stdout bytes.Buffer
	stderr strings.Builder
	lines  *bufio.Scanner
}

func (d *desk) start(args ...string) *process {
	d.t.Helper()
	self, err := os.Executable()
	if err != nil {
		d.t.Fatal(err)
	}
	if len(args) > 0 && args[0] == "run" && !d.alone && !slices.Contains(args, "--resume") {
		args = append(slices.Clone(args), "--set", "platform.shared=true")
	}
	if d.shell != "" {
		self, args = "sh", append([]string{"-c", d.shell + `; exec "$@"`, "sh", self}, args...)
	}
	p := &process{Cmd: exec.CommandContext(d.t.Context(), self, args...), t: d.t}
	p.Dir, p.Env, p.Stdout = d.dir, append(append(os.Environ(), asProduct, "TMPDIR="+d.scratch), d.env...), &p.stdout
	stderr, err := p.StderrPipe()
	if err == nil {
		err = p.Start()
	}
	if err != nil {
		d.t.Fatal(err)
	}
	p.lines = bufio.NewScanner(io.TeeReader(stderr, &p.stderr))
	return p
}

// await reads progress until a line holds the text.
func (p *process) await(text string) {
	p.t.Helper()
	for p.lines.Scan() {
		if strings.Contains(p.lines.Text(), text) {
			return
		}
	}
	p.t.Fatalf("tilemark ended without saying %q:\n%s%s", text, &p.stderr, &p.stdout)
}

// wait returns the exit code.
func (p *process) wait() int {
	for p.lines.Scan() {
		continue
	}
	_ = p.Wait()
	return p.ProcessState.ExitCode()
}

// end waits for the process, checks its exit code, and checks that its output holds each text.
func (p *process) end(code int, texts ...string) *process {
	p.t.Helper()
	got := p.wait()
	output := p.stderr.String() + p.stdout.String()
	if got != code {
		p.t.Fatalf("%q exited with %d, want %d:\n%s", p.Args[1:], got, code, output)
	}
	flowed := strings.Join(strings.Fields(output), " ")
	for _, text := range texts {
		if !strings.Contains(flowed, text) {
			p.t.Errorf("%q did not say %q:\n%s", p.Args[1:], text, output)
		}
	}
	return p
}

// summary returns the JSON report of the run folder "out", and verifies that.
func (d *desk) summary() (s record.Summary) {
	d.t.Helper()
	text := d.start("report", "out", "--format", "json").end(0).stdout.Bytes()
	if err := errors.Join(json.Unmarshal(text, &s), validator(d.t, "summary")(text)); err != nil {
		d.t.Fatal(err)
	}
	d.expectVerified()
	return s
}

// agents returns the process of each node and driver that works in the desk's scratch folder, by name.
func (d *desk) agents() map[string]int {
	found := map[string]int{}
	logs, _ := filepath.Glob("/proc/[0-9]*/fd/2")
	for _, fd := range logs {
		if log, _ := os.Readlink(fd); strings.HasPrefix(log, d.scratch+"/") {
			found[filepath.Base(filepath.Dir(log))], _ = strconv.Atoi(strings.Split(fd, "/")[2])
		}
	}
	return found
}

// eventually polls for what gives no other sign, such as the exit of another's child.
func (d *desk) eventually(what string, done func() bool) {
	d.t.Helper()
	for tick, limit := time.Tick(20*time.Millisecond), time.After(time.Minute); !done(); {
		select {
		case <-tick:
		case <-limit:
			d.t.Fatalf("still waiting until %s", what)
		}
	}
}

// awaitRecords waits until a step has so many seconds on disk.
func (d *desk) awaitRecords(step string, seconds int) {
	d.t.Helper()
	d.eventually("step "+step+" has records", func() bool {
		text, _ := os.ReadFile(filepath.Join(d.dir, "out", "steps", step, "seconds.jsonl"))
		return bytes.Count(text, []byte("\n")) >= seconds
	})
}

func (d *desk) expectNothingLeft() {
	d.t.Helper()
	if left, _ := os.ReadDir(d.scratch); len(left) > 0 || len(d.agents()) > 0 {
		d.t.Errorf("left behind: %v and processes %v", left, d.agents())
	}
}
