package telemetry

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"tilemark/internal/record"
)

// program is a process of one thread on a made-up host of four CPUs, with what it does in the second that is sampled.
type program struct {
	pid, parent, session int
	name, arguments      string
	// on is where it runs, and allowed where it may, by default anywhere.
	on                  int
	allowed             string
	ran, waited, reaped float64
	kernel              bool
	// socket is one of those in the host's tables.
	socket, second inode
	// ends is true if it is gone at the end of the second.
	ends bool
}

const (
	testRun    = "abcdefghij"
	testAgent  = "tilemark-abcdef"
	controller = 100
)

// The sockets of the made-up host. The driver calls a proxy at port 80, which calls a queue at port 6379.
const (
	listener inode = iota + 1
	loopback
	outbound
	unixServer
	unixClient
	toProxy
	toQueue
	queueListener
	idleListener
	busyListener
	secondToProxy
)

var tcpTable = "  sl  local_address rem_address   st tx_queue rx_queue tr tm->when retrnsmt   uid  timeout inode\n" +
	tcpLine("00000000:0050 00000000:0000 0A", listener) +
	tcpLine("0100007F:C000 0100007F:18EB 01", loopback) +
	tcpLine("020200C0:C001 016433C6:01BB 01", outbound) +
	tcpLine("0100007F:C002 0100007F:0050 01", toProxy) +
	tcpLine("0100007F:C003 0100007F:18EB 01", toQueue) +
	tcpLine("0100007F:18EB 00000000:0000 0A", queueListener) +
	tcpLine("0100007F:2000 00000000:0000 0A", idleListener) +
	tcpLine("0100007F:3000 00000000:0000 0A", busyListener) +
	tcpLine("0100007F:C004 0100007F:0050 01", secondToProxy) +
	strings.Repeat(tcpLine("0100007F:3000 0100007F:C005 06", 0), 9)

func tcpLine(ends string, id inode) string {
	return fmt.Sprintf("0: %s 00000000:00000000 00:00000000 00000000 0 0 %d 1 0 100 0 0 10 0\n", ends, id)
}

const unixTable = `Num       RefCount Protocol Flags    Type St Inode Path
0000000000000000: 00000003 00000000 00000000 0001 03 4 /run/php.sock
0000000000000000: 00000003 00000000 00000000 0001 03 5
`

// writeHost makes /proc as it is after so many seconds, in each of which the programs have done the same.
func writeHost(t *testing.T, root string, programs []program, seconds float64) {
	t.Helper()
	write := func(name, text string) {
		path := filepath.Join(root, "proc", name)
		if os.MkdirAll(filepath.Dir(path), 0o755) != nil || os.WriteFile(path, []byte(text), 0o644) != nil {
			t.Fatal("cannot write", path)
		}
	}
	busy := map[int]float64{}
	for _, p := range programs {
		busy[p.on] += p.ran + p.reaped
		dir := fmt.Sprint(p.pid)
		if p.ends && seconds > 10 {
			_ = os.RemoveAll(filepath.Join(root, "proc", dir))
			continue
		}
		fields := slices.Repeat([]string{"0"}, 50)
		set := func(n int, value any) { fields[n-3] = fmt.Sprint(value) }
		set(3, map[bool]string{true: "R", false: "S"}[p.ran > 0.3])
		set(4, p.parent)
		set(5, p.pid)
		set(6, cmp.Or(p.session, p.pid))
		set(9, map[bool]int{true: 0x00200000}[p.kernel])
		set(14, math.Round(p.ran*seconds*ticks))
		set(16, math.Round(p.reaped*(seconds-10)*ticks))
		set(39, p.on)
		stat := fmt.Sprintf("%d (%s) %s\n", p.pid, p.name, strings.Join(fields, " "))
		write(dir+"/stat", stat)
		write(dir+"/cmdline", p.arguments)
		task := fmt.Sprintf("%s/task/%d/", dir, p.pid)
		write(task+"stat", stat)
		write(task+"schedstat", fmt.Sprintf("%.0f %.0f 1\n", p.ran*seconds*1e9, p.waited*seconds*1e9))
		write(task+"status", "Name:\tx\nCpus_allowed_list:\t"+cmp.Or(p.allowed, "0-3")+"\nMems_allowed:\t1\n")
		_ = os.MkdirAll(filepath.Join(root, "proc", dir, "fd"), 0o755)
		_ = os.Symlink(fmt.Sprintf("socket:[%d]", loopback), filepath.Join(root, "proc", dir, "fd", "1"))
		_ = os.Symlink(fmt.Sprintf("socket:[%d]", p.socket), filepath.Join(root, "proc", dir, "fd", "3"))
		_ = os.Symlink(fmt.Sprintf("socket:[%d]", p.second), filepath.Join(root, "proc", dir, "fd", "4"))
		write(dir+"/net/tcp", tcpTable)
		write(dir+"/net/unix", unixTable)
	}
	stat := "cpu 0 0 0 0 0 0 0 0 0 0\n"
	for cpu := range 4 {
		stat += fmt.Sprintf("cpu%d 0 0 0 %.0f 0 0 0 0 0 0\n", cpu, max(0, 1-busy[cpu])*seconds*ticks)
	}
	write("stat", stat)
	// CPUs 2 and 3 are threads of one core.
	write("../sys/devices/system/cpu/cpu3/topology/thread_siblings_list", "2-3\n")
}

func watchOneSecond(t *testing.T, scope Scope, programs ...program) (record.Counters, bool) {
	t.Helper()
	programs = append(programs, program{pid: 1, name: "init"}, program{pid: 90, parent: 1, name: "bash"},
		program{pid: controller, parent: 90, session: 90, name: "bench", ran: 0.05})
	root, start := t.TempDir(), time.Now()
	scope.Run = testRun
	watcher := NewWatcher(root, controller, scope)
	writeHost(t, root, programs, 10)
	watcher.Sample(start)
	writeHost(t, root, programs, 11)
	return watcher.Sample(start.Add(time.Second))
}

func TestWhatOthersTake(t *testing.T) {
	// The node is held to CPU 3, where its own threads also wait for each other.
	node := func(ran float64) program {
		return program{pid: 101, parent: controller, name: testAgent, on: 3, allowed: "3", ran: ran, waited: 1.5}
	}
	beside := func(name string, parent int) program {
		return program{pid: 200, parent: parent, name: name, on: 3, ran: 0.5}
	}
	change := func(p program, change func(*program)) program { change(&p); return p }
	driver := program{pid: 101, parent: controller, name: testAgent, on: 3, allowed: "3", ran: 0.5, waited: 0.5, socket: toProxy}
	server := program{pid: 150, parent: 1, name: "nginx", socket: listener, second: toQueue}
	holding := func(name string, socket inode) program {
		return change(beside(name, 1), func(p *program) { p.socket = socket })
	}
	// Every connection has a holder, or it would be taken for one of a process that cannot be looked into.
	bystanders := []program{{pid: 160, parent: 1, name: "a", socket: loopback, second: secondToProxy}}
	for name, c := range map[string]struct {
		programs    []program
		userService bool
		share       float64
		named       string
	}{
		"a hog on the node's CPU":  {[]program{node(0.5), beside("ffmpeg", 90)}, false, 0.5, "ffmpeg"},
		"a name with brackets":     {[]program{node(0.5), beside("a) S (b", 90)}, false, 0.5, "a) S (b"},
		"a hog on a spare CPU":     {[]program{node(1), {pid: 200, parent: 1, name: "ffmpeg", on: 1, ran: 1}}, false, 0, "ffmpeg"},
		"a hog on its sibling":     {[]program{node(1), {pid: 200, parent: 1, name: "ffmpeg", on: 2, ran: 0.9}}, false, 0.3, "ffmpeg"},
		"a hog in idle time":       {[]program{node(0.2), change(beside("ffmpeg", 1), func(p *program) { p.ran = 0.35 })}, false, 0, "ffmpeg"},
		"a node that never waited": {[]program{change(node(0.5), func(p *program) { p.waited = 0 }), beside("ffmpeg", 1)}, false, 0, "ffmpeg"},
		"short-lived children":     {[]program{node(0.5), {pid: 200, parent: 90, name: "make", on: 3, reaped: 0.5}}, false, 0.5, "make"},
		"another run":              {[]program{node(0.5), beside("tilemark-zzzzzz", 1)}, false, 0.5, "tilemark-zzzzzz"},
		"another's container":      {[]program{node(0.5), {pid: 199, parent: 1, name: "containerd-shim"}, beside("java", 199)}, false, 0.5, "java"},
		"another's guest":          {[]program{node(0.5), beside("qemu-system-x86", 1)}, false, 0.5, "qemu-system-x86"},
		"an old child that ended": {[]program{
			node(1), {pid: 200, parent: 1, name: "cron", reaped: 5}, {pid: 201, parent: 200, name: "backup", ran: 0.5, ends: true},
		}, false, 0, ""},

		"a kernel thread":       {[]program{node(0.5), change(beside("kworker", 2), func(p *program) { p.kernel = true })}, false, 0, ""},
		"the engine":            {[]program{node(0.5), beside("dockerd", 1)}, false, 0, ""},
		"a node's own service":  {[]program{node(0.5), beside("postgres", 101)}, false, 0, ""},
		"a meter's command":     {[]program{node(0.5), beside("ipmitool", controller)}, false, 0, ""},
		"one of our own guests": {[]program{node(0.5), change(beside("qemu-kvm", 1), func(p *program) { p.arguments = "-name\x00tilemark-" + testRun })}, false, 0, ""},

		"a server, if none is the user's": {[]program{driver, holding("node", listener)}, false, 0.5, "node"},
		"the user's server":               {[]program{driver, holding("node", listener)}, true, 0, ""},
		"a client of its database":        {[]program{driver, server, holding("celery", loopback)}, true, 0, ""},
		"a backend on a Unix socket":      {[]program{driver, holding("php-fpm", unixServer)}, true, 0, ""},
		"its database":                    {[]program{driver, server, holding("redis", queueListener)}, true, 0, ""},
		"a backend of short connections":  {[]program{driver, server, holding("gunicorn", busyListener)}, true, 0, ""},
		"a server that nothing calls":     {[]program{driver, server, holding("gradle", idleListener)}, true, 0.5, "gradle"},
		"another client of the service":   {[]program{driver, server, holding("wrk", secondToProxy)}, true, 0.5, "wrk"},
		"a browser":                       {[]program{driver, holding("firefox", outbound)}, true, 0.5, "firefox"},
		"a program with a window":         {[]program{driver, holding("blender", unixClient)}, true, 0.5, "blender"},
		"its worker":                      {[]program{driver, server, beside("nginx", 150)}, true, 0, ""},
		"its script":                      {[]program{driver, server, change(beside("perl", 150), func(p *program) { p.session = 150 })}, true, 0, ""},
		"a hog beside the driver":         {[]program{driver, server, beside("ffmpeg", 90)}, true, 0.5, "ffmpeg"},
		"a hog beside the user's server": {[]program{
			{pid: 101, parent: controller, name: testAgent, allowed: "0", ran: 0.1, socket: toProxy},
			{pid: 150, parent: 1, name: "nginx", socket: listener, on: 3, allowed: "3", ran: 0.5, waited: 0.5}, beside("ffmpeg", 90),
		}, true, 0.5, "ffmpeg"},
	} {
		got, ok := watchOneSecond(t, Scope{UserService: c.userService}, append(c.programs, bystanders...)...)
		named := strings.Join(slices.Sorted(maps.Keys(got.Programs)), " ")
		if !ok || math.Abs(got.Values[record.TakenShare]-c.share) > 0.01 || named != c.named {
			t.Errorf("%s: %+v", name, got)
		}
		fromService, counted := got.Values[record.TakenFromService]
		if counted != c.userService || (fromService > 0) != (name == "a hog beside the user's server") {
			t.Errorf("%s: %v CPUs were taken from the user's service", name, fromService)
		}
	}
}

func TestAHostWithoutTheRunHasNoSample(t *testing.T) {
	if got, ok := watchOneSecond(t, Scope{}, program{pid: 200, parent: 1, name: "ffmpeg", ran: 1}); ok {
		t.Error(got)
	}
}

func TestAVirtualMachineThatMayBeThePlatformIsNoOther(t *testing.T) {
	for mayHold, want := range map[bool]float64{true: 0, false: 0.5} {
		got, _ := watchOneSecond(t, Scope{MayHoldPlatform: mayHold},
			program{pid: 101, parent: controller, name: testAgent, on: 3, allowed: "3", ran: 0.5, waited: 0.5},
			program{pid: 200, parent: 1, name: "VBoxHeadless", on: 3, ran: 0.5})
		if got.Values[record.TakenShare] != want {
			t.Errorf("where it may be: %v, %+v", mayHold, got)
		}
	}
}

func TestAKernelThatDoesNotCountWaitingHasNoSample(t *testing.T) {
	programs := []program{
		{pid: 101, parent: controller, name: testAgent, on: 3, allowed: "3", ran: 0.5, waited: 0.5},
		{pid: 200, parent: 1, name: "ffmpeg", on: 3, ran: 0.5},
	}
	root, start := t.TempDir(), time.Now()
	watcher := NewWatcher(root, controller, Scope{Run: testRun})
	for second := range 2 {
		writeHost(t, root, programs, float64(10+second))
		if err := os.Remove(filepath.Join(root, "proc/101/task/101/schedstat")); err != nil {
			t.Fatal(err)
		}
		if got, ok := watcher.Sample(start.Add(time.Duration(second) * time.Second)); ok {
			t.Error(got)
		}
	}
}
