//go:build accept && linux

package accept

import (
	"bufio"
	"crypto/sha256"
	"fmt"
	"math"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"tilemark/internal/record"
)

// playRole makes this program a service or a neighbour, if its environment says so. Both end when their input does.
func playRole() {
	var later, batched float64
	switch role := os.Getenv("ACCEPT_ROLE"); role {
	case "":
		return
	case "neighbour":
		go beRestless()
	default:
		_, _ = fmt.Sscan(role, &later, &batched)
		go serveHashes(later, batched)
	}
	_, _ = os.Stdin.Read(make([]byte, 1))
	os.Exit(0)
}

// hashes is the work of a request, of about 2 ms.
const hashes = 20_000

func hash(times float64) {
	var sum [sha256.Size]byte
	for range int(times) {
		sum = sha256.Sum256(sum[:])
	}
}

// serveHashes does the share more work than usual that the query asks for before each reply,
// another 200 ms after it, and a third in
// a batch every 5 s.
func serveHashes(later, batched float64) {
	var owed atomic.Int64
	go func() {
		for range time.Tick(5 * time.Second) {
			hash(hashes * batched * float64(owed.Swap(0)))
		}
	}()
	listener, _ := net.Listen("tcp", "127.0.0.1:0")
	fmt.Println(listener.Addr())
	_ = http.Serve(listener, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		extra, _ := strconv.ParseFloat(strings.TrimPrefix(r.URL.RawQuery, "extra="), 64)
		hash(hashes * (1 + extra))
		owed.Add(1)
		if later > 0 {
			time.AfterFunc(200*time.Millisecond, func() { hash(hashes * later) })
		}
	}))
}

// beRestless takes between 0 and 40% of a CPU, and changes its mind every 0.5 to 3 s.
func beRestless() {
	fmt.Println()
	const period = 10 * time.Millisecond
	for {
		busy := time.Duration(0.4 * rand.Float64() * float64(period))
		for end := time.Now().Add(500*time.Millisecond + rand.N(2500*time.Millisecond)); time.Now().Before(end); {
			for began := time.Now(); time.Since(began) < busy; {
				hash(10)
			}
			time.Sleep(period - busy)
		}
	}
}

// onLastCPU starts a role on the CPU that a first node gets, and returns its first line.
func onLastCPU(t *testing.T, role string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "taskset", "-c", fmt.Sprint(runtime.NumCPU()-1), os.Args[0])
	cmd.Env = append(os.Environ(), "ACCEPT_ROLE="+role)
	input, _ := cmd.StdinPipe()
	output, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		input.Close()
		_ = cmd.Wait()
	})
	line, _ := bufio.NewReader(output).ReadString('\n')
	return strings.TrimSpace(line)
}

// twoServices returns a study of two services on one CPU. The second does more work later.
func twoServices(t *testing.T, later, batched float64) string {
	return fmt.Sprintf("workload: {kind: http, url: 'http://%s/', cycle: 0s}\nload: {users: 4}\n"+
		"variants: [{name: a}, {name: b, set: {workload.url: 'http://%s/'}}]\n",
		onLastCPU(t, "0 0"), onLastCPU(t, fmt.Sprint(later, batched)))
}

const twoStores = "workload: {kind: store, think: 0s}\nload: {users: 8}\nvariants: [{name: a}, {name: b}]\n"

// throughputOf runs a study, and returns its comparison of throughput.
func throughputOf(t *testing.T, binary, study string) (record.Row, record.Summary, time.Duration) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "turns.yaml")
	if err := os.WriteFile(file, []byte(study), 0o600); err != nil {
		t.Fatal(err)
	}
	r, took := run(t, binary, 0, file)
	row := r.Summary.Comparisons[0]
	if row.Metric != record.Throughput || row.Low == nil {
		t.Fatalf("the first row is %+v", row)
	}
	last := r.Summary.Steps[len(r.Summary.Steps)-1]
	t.Logf("RESULT %s: %s, %+.2f%% (%+.2f%% to %+.2f%%) of %.0f ops/s; %d rounds in %v, the last in turns of %v", t.Name(), row.Verdict,
		100**row.Change, 100**row.Low, 100**row.High, row.Baseline, last.Repeat, took, last.Turns.Length())
	return row, r.Summary, took
}

const sixShortRounds = "repeat: 6\ntiming: {ramp: 0s, warmup: 1s, measure: 8s}\n"

func TestEqualVariantsInTurns(t *testing.T) {
	binary := build(t)
	for _, workload := range []string{"store", "http"} {
		for _, beside := range []string{"idle", "neighbour"} {
			t.Run(workload+"-"+beside, func(t *testing.T) {
				study, most := twoStores, 0.01
				if workload == "http" {
					study = twoServices(t, 0, 0)
				}
				if beside == "neighbour" {
					onLastCPU(t, "neighbour")
					study, most = study+"platform: {shared: true}\n", 0.02
				}
				row, _, took := throughputOf(t, binary, study+sixShortRounds)
				if max(-*row.Low, *row.High) > most || took > 3*time.Minute {
					t.Errorf("the interval should lie within ±%v, after at most 3 minutes", most)
				}
			})
		}
	}
}

// This is the baseline of the last check: what whole turns give.
func TestEqualVariantsInWholeTurns(t *testing.T) {
	binary, study := build(t), twoServices(t, 0, 0)+sixShortRounds+"platform: {shared: true}\n"
	onLastCPU(t, "neighbour")
	whole, _, _ := throughputOf(t, binary, study+"interleave: off\n")
	short, _, _ := throughputOf(t, binary, study)
	if ratio := (*whole.High - *whole.Low) / (*short.High - *short.Low); ratio < 2 {
		t.Errorf("short turns narrow the interval only %.1f times", ratio)
	}
}

func TestAPlantedLossOfTwoPerCent(t *testing.T) {
	// Hashing is all but a fiftieth of what a request costs.
	const loss, extra = 0.02, 0.0208
	binary, found := build(t), 0
	for range 10 {
		// One process serves both, since two differ by some tenths of a per cent for as long as they live.
		study := fmt.Sprintf("workload: {kind: http, url: 'http://%s/', cycle: 0s}\nload: {users: 4}\n"+
			"variants: [{name: a}, {name: b, set: {workload.url: 'http://%[1]s/?extra=%v'}}]\n", onLastCPU(t, "0 0"), extra)
		row, _, _ := throughputOf(t, binary, study+"margin: 1%\nrepeat: 6\ntiming: {ramp: 0s, warmup: 500ms, measure: 2s}\n")
		if row.Verdict == record.Worse && *row.Low <= -loss && -loss <= *row.High {
			found++
		}
	}
	if t.Logf("RESULT %d of 10 are worse, with the truth in their interval", found); found < 9 {
		t.Error("that is under 9")
	}
}

func TestWorkPutOffIsChargedToItsVariant(t *testing.T) {
	binary, study := build(t), twoServices(t, 0.1, 0)+sixShortRounds
	short, summary, _ := throughputOf(t, binary, study)
	alone, _, _ := throughputOf(t, binary, study+"interleave: off\n")
	t.Logf("RESULT in turns %.0f and %.0f ops/s, alone %.0f and %.0f; %q", short.Baseline, short.Candidate, alone.Baseline, alone.Candidate, summary.Notes)
	if slices.Contains([]record.Finding{record.Better, record.Same}, short.Verdict) {
		t.Error("the work was not charged")
	}
	// Two runs differ by what the machine's speed does between them.
	if math.Abs(short.Baseline/alone.Baseline-1) > 0.05 || math.Abs(short.Candidate/alone.Candidate-1) > 0.05 {
		t.Error("the figures in turns are not those alone")
	}
}

// No delay ties such work to a turn, so it falls on both variants alike, and they would seem the same.
func TestWorkOnATimerIsChargedToItsVariant(t *testing.T) {
	file := filepath.Join(t.TempDir(), "turns.yaml")
	study := twoServices(t, 0, 0.1) + "repeat: 3\ntiming: {ramp: 0s, warmup: 1s, measure: 8s}\n"
	if err := os.WriteFile(file, []byte(study), 0o600); err != nil {
		t.Fatal(err)
	}
	r, took := run(t, build(t), 0, file)
	row := r.Summary.Comparisons[0]
	t.Logf("RESULT %s, %+.2f%%, in %v; %q", row.Verdict, 100**row.Change, took, r.Summary.Notes)
	if slices.Contains([]record.Finding{record.Better, record.Same}, row.Verdict) || *row.Change > -0.03 {
		t.Error("the work was not charged")
	}
}
