package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"tilemark/internal/deploy"
	"tilemark/internal/host/machine"
	"tilemark/internal/host/telemetry"
	"tilemark/internal/record"
	"tilemark/internal/step"
)

// This file puts in a repeat's summary what it runs on.

// disclosed holds the hosts, by index, and the roles of guests that have been described.
type disclosed struct {
	hosts []int
	roles []string
}

// noteHosts puts the hosts in the summary. One that has steps keeps those that they were measured on.
func (j *repeatJournal) noteHosts(described []record.Host) error {
	var hosts []record.Host
	for _, host := range described {
		hosts = append(hosts, j.cleanHost(host))
		if host.Simulated {
			j.label(record.Simulated)
		}
	}
	setup := &j.summary.Setup
	if len(j.summary.Steps) == 0 || len(setup.Hosts) == 0 {
		setup.Hosts, setup.Guests = hosts, nil
		return nil
	}
	if !slices.EqualFunc(setup.Hosts, hosts, sameHardware) {
		return errors.New("the run cannot be resumed: " + otherHardware)
	}
	for i, host := range setup.Hosts {
		j.noteChanges("host "+host.Name, hostFacts(host), hostFacts(hosts[i]))
	}
	return nil
}

// noteDeployment brings the summary's nodes up to date. Those that have been removed stay, as they last were.
func (j *repeatJournal) noteDeployment(ctx context.Context, env step.Environment) error {
	d, setup := env.Deployment, &j.summary.Setup
	var present []record.Node
	names := map[string]bool{}
	for _, m := range d.Members() {
		n := j.cleanNode(m.Node.Describe())
		if err := j.checkImage(n); err != nil {
			return err
		}
		present = append(present, n)
		names[n.Name] = true
		if n.Emulated {
			j.label(record.Emulated)
		}
		if n.Simulated {
			j.label(record.Simulated)
		}
	}
	removed := slices.DeleteFunc(setup.Nodes, func(n record.Node) bool { return names[n.Name] })
	setup.Nodes = slices.Concat(present, removed)
	j.NoteTools(d.Versions(), nil)
	return errors.Join(j.noteSurroundings(ctx, d), j.notePackages(ctx, d.Nodes()), j.noteSystems(ctx, env))
}

// checkImage keeps two builds from making one result, as they would if a tag were moved during a run.
func (j *repeatJournal) checkImage(n record.Node) error {
	earlier := j.nodesBefore
	if len(j.summary.Steps) > 0 {
		earlier = slices.Concat(earlier, j.summary.Setup.Nodes)
	}
	for _, then := range earlier {
		if n.Image != "" && then.Image == n.Image && then.Host == n.Host && then.ImageID != n.ImageID {
			return fmt.Errorf("the image %s has changed since the run's earlier steps, from %s to %s; "+
				"put that one back, or start a new run", n.Image, then.ImageID, n.ImageID)
		}
	}
	return nil
}

// location is what a member knows of the place where it runs.
type location struct {
	boot, host   string
	dataInMemory bool
}

// noteSurroundings labels a run in which a node's data is in memory, or a driver and a node have one host. They may
// have different names for that host, so their kernels' boot IDs are compared too. A guest has a kernel of its own, and
// is matched by its host's name alone.
func (j *repeatJournal) noteSurroundings(ctx context.Context, d *deploy.Deployment) error {
	drivers, nodes := d.Drivers(), d.Nodes()
	if len(nodes) == 0 {
		return nil
	}
	members := slices.Concat(drivers, nodes)
	places := make([]location, len(members))
	ask := func(ctx context.Context, i int, m *deploy.Member) error {
		sample, err := m.Agent.Sample(ctx)
		inMemory := sample.DataInMemory && !m.Spec.Stateless
		places[i] = location{boot: sample.Boot, host: m.Host(), dataInMemory: inMemory}
		return err
	}
	err := deploy.CallAll(ctx, members, "asking where it runs", ask)
	ofDrivers, ofNodes := places[:len(drivers)], places[len(drivers):]
	if slices.ContainsFunc(ofNodes, func(n location) bool { return n.dataInMemory }) {
		j.label(record.DataInMemory)
	}
	for _, driver := range ofDrivers {
		beside := func(n location) bool { return n.boot != "" && n.boot == driver.boot || n.host == driver.host }
		if slices.ContainsFunc(ofNodes, beside) {
			j.label(record.DriverSharedMachine)
		}
	}
	return err
}

func (j *repeatJournal) notePackages(ctx context.Context, nodes []*deploy.Member) error {
	setup := &j.summary.Setup
	if len(nodes) == 0 || setup.Packages != nil {
		return nil
	}
	setup.Packages = map[string]string{}
	byFlavour := func(a, b *deploy.Member) int { return cmp.Compare(a.Spec.Flavour, b.Spec.Flavour) }
	fullest := slices.MaxFunc(nodes, byFlavour)
	if fullest.Capabilities.Image == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	list, err := fullest.Capabilities.Image.Packages(ctx)
	for line := range strings.Lines(string(list)) {
		name, version, _ := strings.Cut(strings.TrimSpace(line), " ")
		setup.Packages[name] = version
	}
	return fullest.Explain(ctx, "reading its list of packages", err)
}

// describedByAgent is false for a host of which only its platform has spoken.
func describedByAgent(host record.Host) bool {
	return host.System != nil && host.System.Facts["kernel release"] != ""
}

// noteSystems has each host, and one guest of each role, described by the first agent to run there.
// Any tuning is in force by then.
func (j *repeatJournal) noteSystems(ctx context.Context, env step.Environment) error {
	wanted := func(i int) bool {
		return i >= 0 && !slices.Contains(j.disclosed.hosts, i) && !describedByAgent(env.Hosts[i])
	}
	for _, m := range slices.Concat(env.Deployment.Nodes(), env.Deployment.Drivers()) {
		role := string(m.Spec.Role)
		hostName := m.Host()
		i := slices.IndexFunc(env.Hosts, func(host record.Host) bool { return host.Name == hostName })
		if m.IsGuest() && slices.Contains(j.disclosed.roles, role) || !m.IsGuest() && !wanted(i) {
			continue
		}
		system, err := m.Agent.Disclose(ctx)
		if err != nil {
			return m.Explain(ctx, "describing its system", err)
		}
		if m.IsGuest() {
			j.noteGuest(role, system)
		} else {
			j.noteHostSystem(i, system)
		}
	}
	for i, host := range env.Hosts {
		if wanted(i) && machine.IsThis(host.Name) {
			j.noteHostSystem(i, telemetry.Disclose("/"))
		}
	}
	return nil
}

func (j *repeatJournal) noteHostSystem(i int, system record.System) {
	system = j.cleanSystem(system)
	j.disclosed.hosts = append(j.disclosed.hosts, i)
	host := &j.summary.Setup.Hosts[i]
	if describedByAgent(*host) {
		j.noteChanges("host "+host.Name, systemFacts(*host.System), systemFacts(system))
	} else {
		host.System = &system
	}
}

func (j *repeatJournal) noteGuest(role string, system record.System) {
	system = j.cleanSystem(system)
	j.disclosed.roles = append(j.disclosed.roles, role)
	setup := &j.summary.Setup
	if i := slices.IndexFunc(setup.Guests, func(g record.Guest) bool { return g.Role == role }); i >= 0 {
		j.noteChanges("the guests of "+role, systemFacts(setup.Guests[i].System), systemFacts(system))
	} else {
		setup.Guests = append(setup.Guests, record.Guest{Role: role, System: system})
	}
}

// nodesOf returns those that a run has had for a variant, or for all its repeats if it has no variants.
func nodesOf(s record.Summary, variant string) []record.Node {
	for _, v := range s.Variants {
		if v.Name == variant {
			return v.Setup.Nodes
		}
	}
	return s.Setup.Nodes
}
