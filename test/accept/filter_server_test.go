//go:build accept

package accept

import (
	"bufio"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"tilemark/internal/storage/iofilter/nbd"
)

// filterFolder is on a real disk, and has a path short enough for a socket.
func filterFolder(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("/var/tmp", "filter") //nolint:usetesting // see above
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

// filterServer is a running "tilemark filter" of the file "disk".
type filterServer struct {
	*exec.Cmd
	t      *testing.T
	at     nbd.Address
	lines  *bufio.Scanner
	stderr strings.Builder
}

// startFilter returns once it serves. The command may begin with a wrapper.
func startFilter(t *testing.T, dir string, command []string, args string) *filterServer {
	t.Helper()
	s := &filterServer{t: t, at: nbd.Address{Network: "unix", Address: filepath.Join(dir, "socket")}}
	s.Cmd = exec.Command(command[0], slices.Concat(command[1:], []string{"filter", "--file", "disk", "--listen", "unix:" + s.at.Address}, strings.Fields(args))...)
	s.Dir, s.Stderr = dir, &s.stderr
	stdout, err := s.StdoutPipe()
	if err == nil {
		err = s.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.kill)
	if s.lines = bufio.NewScanner(stdout); !s.lines.Scan() {
		t.Fatalf("it did not start: %v\n%s", s.Wait(), &s.stderr)
	}
	return s
}

func (s *filterServer) kill() {
	_ = s.Process.Kill() // it may have ended
	_ = s.Wait()
}

func (s *filterServer) interrupt(code int) {
	s.t.Helper()
	_ = s.Process.Signal(os.Interrupt)
	for s.lines.Scan() {
		continue
	}
	if err := s.Wait(); s.ProcessState.ExitCode() != code {
		s.t.Fatalf("want exit %d: %v\n%s", code, err, &s.stderr)
	}
}

func (s *filterServer) dial() *nbd.Client {
	s.t.Helper()
	client, err := nbd.Dial(s.at)
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { client.Close() })
	return client
}

// runNBDClient runs one of the standard clients, which must succeed.
func runNBDClient(t *testing.T, dir string, command ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
	cmd.Dir = dir
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %v\n%s", command, err, output)
	}
}

type nbdFioSide struct {
	IOPS  float64 `json:"iops"`
	Bytes int64   `json:"io_bytes"`
}

// fioOverNBD returns what one job read and wrote.
func fioOverNBD(t *testing.T, dir string, at nbd.Address, args string) (reads, writes nbdFioSide) {
	t.Helper()
	runNBDClient(t, dir, append([]string{"fio", "--name=job", "--ioengine=nbd", "--uri=" + at.String(), "--output-format=json", "--output=fio.json"}, strings.Fields(args)...)...)
	var report struct {
		Jobs []struct {
			Error       int
			Read, Write nbdFioSide
		}
	}
	text, _ := os.ReadFile(filepath.Join(dir, "fio.json"))
	_, body, _ := strings.Cut(string(text), "{") // notes can come first
	if err := json.NewDecoder(strings.NewReader("{" + body)).Decode(&report); err != nil || len(report.Jobs) != 1 || report.Jobs[0].Error != 0 {
		t.Fatalf("fio: %v\n%s", err, text)
	}
	return report.Jobs[0].Read, report.Jobs[0].Write
}
