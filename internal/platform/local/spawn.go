//go:build linux

package local

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"tilemark/internal/node"
	"tilemark/internal/platform"
)

// self is this binary, even after its file has been replaced or deleted.
const self = "/proc/self/exe"

// inherited is the variables that an agent gets from our environment, beside those that start with testPrefix.
var inherited = []string{"PATH", "HOME", "TMPDIR", "TZ", "SSL_CERT_FILE", "SSL_CERT_DIR", "GOCOVERDIR", "GORACE"}

const testPrefix = "TILEMARK_TEST_"

// environment returns an agent's variables. Without a ceiling it sets no GOMAXPROCS, so that the agent's Go runtime
// follows its affinity, which may change.
func environment(cpus node.CPUs) []string {
	variables := []string{} // nil would mean all of ours
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if slices.Contains(inherited, name) || strings.HasPrefix(name, testPrefix) {
			variables = append(variables, variable)
		}
	}
	if cpus > 0 {
		variables = append(variables, "GOMAXPROCS="+strconv.Itoa(platform.CeilCPUs(cpus)))
	}
	return variables
}

// executable returns the path by which to start an agent. The kernel names a
// process after that path, so a link makes ps and top show "tilemark" and not "exe".
func executable(nodeFolder string) string {
	link := filepath.Join(nodeFolder, "tilemark")
	if os.Symlink(self, link) == nil && unix.Access(link, unix.X_OK) == nil {
		return link
	}
	return self
}

// loaderArgs returns the arguments that name this program, if self is really the dynamic loader that started it.
func loaderArgs() []string {
	all := strings.Split(strings.TrimSuffix(readText("/proc/self/cmdline"), "\x00"), "\x00")
	return all[1:max(1, len(all)-len(os.Args)+1)]
}

// spawned is a started agent, with our ends of its pipes.
type spawned struct {
	command       *exec.Cmd
	stdin, stdout *os.File
}

// spawn starts an agent that has its share's CPUs and priority from its first instruction.
// Its Go runtime raises its descriptor limit to the hard one.
func spawn(sys system, nodeFolder string, log *os.File, cpus node.CPUs, s share) (spawned, error) {
	theirStdin, stdin, err := os.Pipe()
	if err != nil {
		return spawned{}, err
	}
	defer theirStdin.Close()
	stdout, theirStdout, err := os.Pipe()
	if err != nil {
		return spawned{}, errors.Join(err, stdin.Close())
	}
	defer theirStdout.Close()

	command := &exec.Cmd{
		Path:  executable(nodeFolder),
		Args:  slices.Concat(os.Args[:1], loaderArgs(), []string{"agent"}),
		Env:   environment(cpus),
		Stdin: theirStdin, Stdout: theirStdout, Stderr: log,
		SysProcAttr: &syscall.SysProcAttr{Setpgid: true},
	}
	err = onSpareThread(func() error {
		if err := confineThread(unix.Gettid(), maskOf(s.CPUs), s.yields, yieldingNice()); err != nil {
			return err
		}
		return sys.start(command)
	})
	if err != nil {
		return spawned{}, errors.Join(err, stdin.Close(), stdout.Close())
	}
	return spawned{command, stdin, stdout}, nil
}

// onSpareThread runs a function on a thread that is then discarded, with whatever was changed on it.
func onSpareThread(do func() error) error {
	result := make(chan error)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() != os.Getpid() {
			result <- do()
			return
		}
		// The main thread is never discarded, and stands for the process. Holding it sends the work elsewhere.
		defer runtime.UnlockOSThread()
		result <- onSpareThread(do)
	}()
	return <-result
}
