//go:build linux

package local

import (
	"errors"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
	"k8s.io/utils/cpuset"

	"tilemark/internal/node"
)

// board is where the live runs of a machine, whatever their user or datastore,
// announce themselves and claim CPUs. A notice is a name in the abstract socket
// namespace, bound but never listened on: taking one is atomic, and it goes with
// its process. The board is advice, and a run goes ahead without it.
type board string

func (b board) prefix(topic string) string { return "@" + string(b) + "/" + topic + "/" }

// read returns the notices on a topic.
func (b board) read(topic string) []string {
	var notices []string
	for line := range strings.Lines(readText("/proc/net/unix")) {
		if _, notice, found := strings.Cut(line, " "+b.prefix(topic)); found {
			notices = append(notices, strings.TrimSpace(notice))
		}
	}
	return notices
}

// post puts up a notice, which lasts until the file is closed.
func (b board) post(topic, notice string) (*os.File, error) {
	socket, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	name := b.prefix(topic) + notice
	if err := unix.Bind(socket, &unix.SockaddrUnix{Name: name}); err != nil {
		return nil, errors.Join(err, unix.Close(socket))
	}
	return os.NewFile(uintptr(socket), name), nil
}

func (b board) runs() []node.RunID {
	var runs []node.RunID
	for _, notice := range b.read("run") {
		if runPattern.MatchString(notice) {
			runs = append(runs, node.RunID(notice))
		}
	}
	return runs
}

// notices is what one run has on the board.
type notices struct {
	board board
	run   *os.File
	// cpus holds its claims, and shares the notices by which others of its family know that they may use those too.
	cpus, shares map[int]*os.File
	family       string
}

func (b board) announce(run node.RunID) *notices {
	posted, _ := b.post("run", string(run))
	return &notices{board: b, run: posted, cpus: map[int]*os.File{}, shares: map[int]*os.File{}, family: run.Family()}
}

func (n *notices) cpusOn(topic string) cpuset.CPUSet {
	var cpus []int
	for _, notice := range n.board.read(topic) {
		if cpu, err := strconv.Atoi(notice); err == nil {
			cpus = append(cpus, cpu)
		}
	}
	return cpuset.New(cpus...)
}

// ofFamily returns the CPUs that this deployment, or one that takes turns with it, has claimed.
func (n *notices) ofFamily() cpuset.CPUSet {
	return n.cpusOn("family-" + n.family).Union(cpuset.New(slices.Collect(maps.Keys(n.cpus))...))
}

// taken returns the CPUs that other runs have claimed.
func (n *notices) taken() cpuset.CPUSet { return n.cpusOn("cpu").Difference(n.ofFamily()) }

// claim makes these the run's claimed CPUs. It returns false if another run was first to one of them.
func (n *notices) claim(cpus cpuset.CPUSet) bool {
	for cpu, posted := range n.cpus {
		if !cpus.Contains(cpu) {
			posted.Close()
			n.shares[cpu].Close() // it may be nil, which does no harm
			delete(n.cpus, cpu)
		}
	}
	for _, cpu := range cpus.Difference(n.ofFamily()).List() {
		posted, err := n.board.post("cpu", strconv.Itoa(cpu))
		if errors.Is(err, unix.EADDRINUSE) {
			return false
		} else if err == nil {
			n.cpus[cpu] = posted
			n.shares[cpu], _ = n.board.post("family-"+n.family, strconv.Itoa(cpu))
		}
	}
	return true
}

func (n *notices) withdraw() {
	n.claim(cpuset.New())
	if n.run != nil {
		n.run.Close()
	}
}
