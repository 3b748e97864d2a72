//go:build accept && linux

package accept

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"

	"tilemark/internal/cli"
	"tilemark/internal/harness"
	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/progress"
	"tilemark/internal/record"
	"tilemark/internal/result"
	"tilemark/internal/study"
	"tilemark/internal/workload"
	"tilemark/internal/workload/tile"
)

// fewAddresses is a simulated platform that can clone, and that cannot tell how many addresses it has until they run out.
// Something else cuts its first creation short.
type fewAddresses struct {
	*simulated
	counting sync.Mutex
	free     int
	begun    bool
	// checked holds the demands of the latest Check.
	checked []node.Demand
}

func (p *fewAddresses) Check(_ context.Context, _ node.RunID, demands []node.Demand) []platform.Finding {
	p.checked = demands
	return nil
}

func (*fewAddresses) Lacks(context.Context, node.RunID) map[record.InfraKind]string {
	const why = "it is simulated"
	return map[record.InfraKind]string{record.LiveMigration: why, record.StorageMigration: why, record.SharedNothingMigration: why}
}

func (p *fewAddresses) Create(ctx context.Context, spec node.Spec, identity node.Identity) (platform.Node, error) {
	if spec.Role == node.Driver {
		return p.simulated.Create(ctx, spec, identity)
	}
	if err := p.take(); err != nil {
		return nil, err
	}
	created, err := p.simulated.Create(ctx, spec, identity)
	return addressedNode{created, p}, err
}

func (p *fewAddresses) take() error {
	p.counting.Lock()
	defer p.counting.Unlock()
	if !p.begun {
		p.begun = true
		return platform.ErrUnseen
	}
	if p.free == 0 {
		return platform.Exhausted(platform.Addresses, errors.New("the network has no address left"))
	}
	p.free--
	return nil
}

type addressedNode struct {
	platform.Node
	of *fewAddresses
}

func (n addressedNode) Remove(context.Context) error {
	n.of.counting.Lock()
	defer n.of.counting.Unlock()
	n.of.free++
	return nil
}

func runWithFewAddresses(t *testing.T, addresses int, load string) (*fewAddresses, record.Summary, error) {
	text := "workload: tile\nprofile: quick\nrelax: 100\nplatform: {kind: local, shared: true}\n" + load
	document, err := study.Read(study.Source{Name: "few", Text: []byte(text)}, study.Options{})
	if err != nil {
		t.Fatal(err)
	}
	p := &fewAddresses{simulated: simulate(t), free: addresses}
	series, err := harness.NewSeries(document, harness.Kinds{
		Workloads: []workload.Kind{tile.Kind()},
		Platforms: []platform.Kind{{Name: "local", Open: func(study.Section, []study.NodeSettings) platform.Platform { return p }}},
	})
	folder, folderErr := result.Create(outFolder(t))
	if err := errors.Join(err, folderErr); err != nil {
		t.Fatal(err)
	}
	defer folder.Close()
	summary, err := harness.Run(t.Context(), series, harness.Session{Folder: folder, Display: progress.New(t.Output(), false, false)})
	if err != nil {
		return p, summary, err
	}
	var verified strings.Builder
	if err := folder.Seal(); err != nil {
		t.Fatal(err)
	}
	cli.Main([]string{"verify", folder.Dir()}, nil, &verified, &verified)
	if !strings.Contains(verified.String(), "The result agrees with its records") {
		t.Error(verified.String())
	}
	return p, summary, nil
}

func TestLabALimitOfTheSetupEndsASearchWithAtLeast(t *testing.T) {
	const search = "load: {find: tiles}\ntiming: {ramp: 0s, warmup: 1s, measure: 4s, confirm: 4s}"
	for name, c := range map[string]struct {
		addresses int
		tiles     float64
	}{
		"in a step's nodes": {addresses: 12, tiles: 2},
		"in a clone":        {addresses: 10, tiles: 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p, summary, err := runWithFewAddresses(t, c.addresses, search)
			if err != nil {
				t.Fatal(err)
			}
			if m := summary.Metrics[0]; summary.Verdict != record.Pass || m.Value != c.tiles || !m.AtLeast {
				t.Errorf("%v with %+v: %q", summary.Verdict, m, summary.Reasons)
			}
			if !strings.Contains(strings.Join(summary.Reasons, " "), "no address left") {
				t.Errorf("the reasons are %q", summary.Reasons)
			}
			clone := slices.IndexFunc(p.checked, func(d node.Demand) bool { return d.Spare && d.Spec.Name == "standby-1-clone" })
			if clone < 0 || !slices.Equal(p.checked[0].Moves, []node.Move{node.LiveMove}) {
				t.Errorf("the platform was asked for room for %+v", p.checked)
			}
		})
	}
	t.Run("at a fixed load it is a fault", func(t *testing.T) {
		t.Parallel()
		_, summary, err := runWithFewAddresses(t, 5, "load: {tiles: 1}\ntiming: {ramp: 0s, warmup: 1s, measure: 2s}")
		if err == nil || summary.Steps[0].Verdict != record.Invalid {
			t.Errorf("%v, with %+v", err, summary.Steps)
		}
	})
}
