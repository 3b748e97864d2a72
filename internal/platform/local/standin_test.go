//go:build linux

package local

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"tilemark/internal/node"
)

// TestMain lets the test binary stand in for an agent, a service that an agent starts, and a controller.
func TestMain(m *testing.M) {
	var err error
	switch args := os.Args[1:]; {
	case len(args) == 1 && args[0] == "agent":
		err = standInAgent()
	case len(args) == 1 && args[0] == "service":
		time.Sleep(10 * time.Minute) // it is killed long before
	case len(args) == 4 && args[0] == "controller":
		err = standInController(args[1], board(args[2]), node.RunID(args[3]))
	default:
		os.Exit(m.Run())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(3)
	}
}

// greeting is what the stand-in agent tells each client.
type greeting struct {
	Identity    node.Identity
	PID         int
	Args, Env   []string
	DataEntries int
	// StartCPUs is the size of the affinity mask when the runtime started.
	StartCPUs, MaxProcs int
	Descriptors         uint64
	// Service is the process id of a service that it started.
	Service int
}

// standInAgent misbehaves as its name says.
func standInAgent() error {
	stdin := bufio.NewReader(os.Stdin)
	line, err := stdin.ReadBytes('\n')
	if err != nil {
		return err
	}
	hello := greeting{PID: os.Getpid(), Args: os.Args, Env: os.Environ(), StartCPUs: runtime.NumCPU(), MaxProcs: runtime.GOMAXPROCS(0)}
	if err := json.Unmarshal(line, &hello.Identity); err != nil {
		return err
	}
	name := string(hello.Identity.Node)
	fmt.Fprintln(os.Stderr, "starting", name)
	switch name {
	case "broken":
		return fmt.Errorf("%sno space for the database", strings.Repeat("noise\n", 100))
	case "chatty":
		fmt.Println("hello there")
	case "mute":
		_, err := io.Copy(io.Discard, stdin)
		return err
	case "parent", "daemon":
		service := exec.Command(self, "service")
		service.Stderr, service.SysProcAttr = os.Stderr, &syscall.SysProcAttr{Setsid: name == "daemon"}
		if err := service.Start(); err != nil {
			return err
		}
		hello.Service = service.Process.Pid
	}
	entries, err := os.ReadDir(hello.Identity.Data)
	if err != nil {
		return err
	}
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return err
	}
	hello.DataEntries, hello.Descriptors = len(entries), limit.Cur

	listener, err := net.Listen("tcp", hello.Identity.Bind+":0")
	if err != nil {
		return err
	}
	go serveGreetings(listener, hello)
	if err := json.NewEncoder(os.Stdout).Encode(node.Hello{Port: listener.Addr().(*net.TCPAddr).Port}); err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, stdin)
	return err
}

// serveGreetings greets each client, and obeys the one word that it may send.
func serveGreetings(listener net.Listener, hello greeting) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		_ = json.NewEncoder(conn).Encode(hello)
		switch order, _ := io.ReadAll(conn); string(order) {
		case "exit":
			os.Exit(7)
		case "swell":
			memory := make([]byte, 256<<20)
			for i := 0; i < len(memory); i += 4096 {
				memory[i] = 1
			}
			os.Exit(8)
		}
		conn.Close()
	}
}

// standInController starts a node, with a low soft limit on descriptors and after
// deleting its own binary if that is a copy. It prints the node's greeting, and waits.
func standInController(datastore string, b board, run node.RunID) error {
	if strings.HasSuffix(os.Args[0], ".copy") {
		if err := os.Remove(os.Args[0]); err != nil {
			return err
		}
	}
	if err := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 100, Max: 900}); err != nil {
		return err
	}
	ctx, p := context.Background(), New(Settings{Datastores: []string{datastore}})
	p.board = b
	spec := node.Spec{Name: "parent", Role: "app", CPUs: 1, Memory: 512 * node.MiB}
	if err := p.Lease(ctx, run, []node.Spec{spec}); err != nil {
		return err
	}
	created, err := p.Create(ctx, spec, node.Identity{Run: run, Node: spec.Name})
	if err != nil {
		return err
	}
	hello, err := ask(ctx, created, "")
	if err != nil {
		return err
	}
	if err := json.NewEncoder(os.Stdout).Encode(hello); err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, os.Stdin)
	runtime.KeepAlive(p)
	return err
}
