//go:build accept && linux

package accept

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"tilemark/internal/agent"
	"tilemark/internal/cli"
	"tilemark/internal/driver"
	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/record"
	"tilemark/internal/workload"
	"tilemark/internal/workload/tile"
)

// asSimulator makes the test binary the home of simulated nodes and drivers.
const asSimulator = "TILEMARK_TEST_SIMULATOR"

// TestMain starts a real agent for each identity that it reads, if it is the simulator. Their workloads are hollow.
func TestMain(m *testing.M) {
	playRole()
	// The local platform starts the program that it is part of.
	if slices.Equal(os.Args[1:], []string{"agent"}) {
		os.Exit(cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
	}
	if os.Getenv(asSimulator) == "" {
		var err error
		if built.dir, err = os.MkdirTemp("", "accept"); err != nil {
			panic(err)
		}
		defer os.RemoveAll(built.dir)
		m.Run()
		return
	}
	var kinds []workload.Kind
	for _, part := range (&tile.Settings{Size: tile.Small}).Parts(record.Load{Tiles: 1}) {
		kinds = append(kinds, workload.Kind{Name: part.Workload, New: func() workload.Definition { return &hollow{part.Settings.(workload.Workload)} }})
	}
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		endless, _ := io.Pipe()
		go agent.Main(io.MultiReader(strings.NewReader(lines.Text()+"\n"), endless), os.Stdout, io.Discard, kinds) //nolint:errcheck // its node then never listens
	}
}

// hollow has a workload's operations at their real rates, each taking up to 30 ms, and no application.
type hollow struct{ workload.Workload }

func (h *hollow) Serve(workload.Site) (workload.Server, error)        { return nothing{}, nil }
func (h *hollow) Populate(workload.Target) (driver.Population, error) { return idlers{}, nil }

type nothing struct{}

func (nothing) Prepare(context.Context, record.Load, int) error { return nil }
func (nothing) Audit(context.Context, iter.Seq2[record.Write, error]) ([]string, error) {
	return nil, nil
}
func (nothing) Close() error { return nil }

type idlers struct{}

func (idlers) Close() {}

func (idlers) Users(step *driver.Step) (users []driver.User) {
	plan := step.Plan()
	for op, rule := range plan.Rules.Operations {
		// The rules promise only the least of these.
		rate := max(rule.Expected, map[string]float64{"GetNextBid": 101, "BidDelivery": 100, "GetCurrentItem": 11, "Order": 47}[rule.Name])
		if rate > 0 && plan.Share.Owns(op) {
			users = append(users, idler{Op: driver.Op(op), Pace: driver.Cycle, Wait: time.Duration(float64(time.Second) / rate)})
		}
	}
	return users
}

type idler driver.NextOp

func (idler) Connect(context.Context, time.Time) error { return nil }
func (idler) Start(context.Context)                    {}
func (i idler) Next() driver.NextOp                    { return driver.NextOp(i) }

func (i idler) Do(context.Context, time.Time) error {
	time.Sleep(rand.N(min(i.Wait, 30*time.Millisecond)))
	return nil
}

// simulated is a platform whose nodes each take a second to create.
type simulated struct {
	platform.Platform
	data string

	mu         sync.Mutex
	identities io.Writer
	hellos     *json.Decoder
}

func simulate(t *testing.T) *simulated {
	cmd := exec.CommandContext(t.Context(), os.Args[0])
	cmd.Env, cmd.Stderr = append(os.Environ(), asSimulator+"=1"), t.Output()
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	return &simulated{data: t.TempDir(), identities: in, hellos: json.NewDecoder(out)}
}

func (*simulated) Capabilities() platform.Capabilities                  { return platform.Capabilities{} }
func (*simulated) Lease(context.Context, node.RunID, []node.Spec) error { return nil }
func (*simulated) List(context.Context) ([]platform.Resource, error)    { return nil, nil }
func (*simulated) Describe(context.Context) ([]record.Host, error) {
	return []record.Host{{Name: "simulated"}}, nil
}

func (s *simulated) Create(_ context.Context, spec node.Spec, identity node.Identity) (platform.Node, error) {
	time.Sleep(time.Second)
	s.mu.Lock()
	defer s.mu.Unlock()
	identity.Bind, identity.Data = "127.0.0.1", s.data
	n := &simulatedNode{spec: spec}
	_, err := s.identities.Write(identity.Line())
	err = errors.Join(err, s.hellos.Decode(&n.Hello))
	return n, err
}

type simulatedNode struct {
	platform.Node
	node.Hello
	spec node.Spec
}

func (*simulatedNode) Capabilities() platform.NodeCapabilities { return platform.NodeCapabilities{} }
func (*simulatedNode) Address(port int) string                 { return fmt.Sprint("127.0.0.1:", port) }
func (n *simulatedNode) Describe() record.Node {
	return record.Node{Name: string(n.spec.Name), Role: string(n.spec.Role)}
}
func (n *simulatedNode) Dial(context.Context) (net.Conn, error) {
	return net.Dial("tcp", n.Address(n.Port))
}
func (*simulatedNode) Inspect(context.Context) (platform.State, error) {
	return platform.State{Running: true}, nil
}
