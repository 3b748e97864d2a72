package harness

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"tilemark/internal/platform"
	"tilemark/internal/record"
)

// noteNodes brings the summary's nodes up to date. Those that have been removed stay, as they last were.
func (r *repeat) noteNodes(ctx context.Context) error {
	present := r.deployment.describe()
	names := map[string]bool{}
	for _, n := range present {
		if names[n.Name] = true; n.Emulated {
			r.label(record.Emulated)
		}
		if n.Simulated {
			r.label(record.Simulated)
		}
	}
	r.summary.Setup.Nodes = slices.Concat(present, slices.DeleteFunc(r.summary.Setup.Nodes, func(n record.Node) bool { return names[n.Name] }))
	if len(r.deployment.versions) > 0 {
		r.summary.Setup.Tools = merged(r.summary.Setup.Tools, r.deployment.versions)
	}
	return errors.Join(r.noteSurroundings(ctx), r.notePackages(ctx), r.disclose(ctx))
}

// noteSurroundings labels a run in which a node's data is in memory, or a driver and a node have one host. Their names
// for it can differ, but not their kernel. A guest has its own, and is known by its host's name.
func (r *repeat) noteSurroundings(ctx context.Context) error {
	d := r.deployment
	if len(d.nodes) == 0 {
		return nil
	}
	members := slices.Concat(d.drivers, d.nodes)
	machines := make([][2]string, len(members))
	inMemory := make([]bool, len(members))
	err := each(ctx, members, "asking where it runs", func(ctx context.Context, i int, m *member) error {
		sample, err := m.agent.Sample(ctx)
		machines[i] = [2]string{sample.Boot, m.node.Describe().Host}
		inMemory[i] = sample.DataInMemory && !m.spec.Stateless
		return err
	})
	if slices.Contains(inMemory[len(d.drivers):], true) {
		r.label(record.DataInMemory)
	}
	for _, driver := range machines[:len(d.drivers)] {
		if slices.ContainsFunc(machines[len(d.drivers):], func(n [2]string) bool { return n[0] != "" && n[0] == driver[0] || n[1] == driver[1] }) {
			r.label(record.DriverSharedMachine)
		}
	}
	return err
}

func (r *repeat) notePackages(ctx context.Context) error {
	if len(r.deployment.nodes) == 0 || r.summary.Setup.Packages != nil {
		return nil
	}
	r.summary.Setup.Packages = map[string]string{}
	first := slices.MaxFunc(r.deployment.nodes, func(a, b *member) int { return cmp.Compare(a.spec.Flavour, b.spec.Flavour) })
	imaged, ok := first.node.(platform.Imaged)
	if !ok {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	list, err := imaged.Packages(ctx)
	for line := range strings.Lines(string(list)) {
		name, version, _ := strings.Cut(strings.TrimSpace(line), " ")
		r.summary.Setup.Packages[name] = version
	}
	return first.explain(ctx, "reading its list of packages", err)
}

// noteJoined adds the nodes that came under load, which may have gone again.
func (r *repeat) noteJoined(joined []record.Node) {
	for _, n := range joined {
		if !slices.ContainsFunc(r.summary.Setup.Nodes, func(known record.Node) bool { return known.Name == n.Name }) {
			n.Host = r.plan.Redact(n.Host)
			r.summary.Setup.Nodes = append(r.summary.Setup.Nodes, n)
		}
	}
}

func (d *deployment) describe() (nodes []record.Node) {
	for _, m := range d.members() {
		n := m.node.Describe()
		n.Host = d.plan.Redact(n.Host)
		nodes = append(nodes, n)
	}
	return nodes
}
