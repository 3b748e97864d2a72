package fake

import (
	"context"
	"time"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/record"
)

// MoveTime is how long a migration takes.
const MoveTime = 4 * time.Second

// Capabilities implements platform.Platform.
func (p *Platform) Capabilities() platform.Capabilities {
	c := platform.Capabilities{Machine: p.machine, Exclusive: p.Exclusive}
	if p.Virtual {
		c.UnsupportedOps = func(context.Context, node.RunID) map[record.InfraKind]string { return nil }
		c.Evicts = true
		c.Meter = meter{}
	}
	return c
}

// meter is the power meter of a virtual platform's hosts.
type meter struct{}

// HostPower implements platform.Metered. Every host draws 200 W, in samples of 20 s.
func (meter) HostPower(_ context.Context, _ string, after time.Time) (samples []record.PowerSample, _ error) {
	const length = 20 * time.Second
	for end := after.Truncate(length).Add(length); !end.After(time.Now()); end = end.Add(length) {
		samples = append(samples, record.PowerSample{End: end, Length: length, Watts: 200})
	}
	return samples, nil
}

// guest is a Node of a virtual platform.
type guest struct{ *Node }

// Capabilities implements platform.Node.
func (g guest) Capabilities() platform.NodeCapabilities {
	c := g.Node.Capabilities()
	c.Mover, c.Evictor, c.Guest, c.Image = g, g, g, g
	return c
}

// HostBusy implements platform.Guest. Every host keeps two CPUs busy.
func (g guest) HostBusy(context.Context, string) (time.Duration, error) {
	return 2 * time.Since(g.born), nil
}

// Packages implements platform.PackageLister.
func (guest) Packages(context.Context) ([]byte, error) { return []byte("fake 1.0\n"), nil }

// Evict implements platform.Evictable.
func (g guest) Evict(ctx context.Context) error { return g.platform.call(ctx, "evict %s", g.spec.Name) }

// Move implements platform.Movable.
func (g guest) Move(ctx context.Context, kind record.InfraKind) (*time.Duration, error) {
	if err := g.platform.call(ctx, "%s of %s", kind, g.spec.Name); err != nil {
		return nil, err
	}
	select {
	case <-time.After(MoveTime):
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if kind != record.StorageMigration {
		g.host = 1 - g.host
	}
	if kind != record.LiveMigration {
		g.datastore = 1 - g.datastore
	}
	return new(30 * time.Millisecond), nil
}

// Locate implements platform.Movable.
func (g guest) Locate(context.Context) (record.Location, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	datastore := []string{"first", "second"}[g.datastore]
	secret := g.platform.Secret
	return record.Location{
		Host: hostNames[g.host] + secret, Datastore: datastore + secret, Disk: datastore + "/disk" + secret,
	}, nil
}
