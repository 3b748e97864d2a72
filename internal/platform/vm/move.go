package vm

import (
	"cmp"
	"slices"

	"tilemark/internal/node"
	"tilemark/internal/record"
)

// Obstacles says why guests cannot move between hosts, and why not between datastores. Each is empty if they can.
type Obstacles struct{ Hosts, Datastores string }

// Unsupported returns the migrations that the obstacles rule out, each with its reason.
func (o Obstacles) Unsupported() map[record.InfraKind]string {
	unsupported := map[record.InfraKind]string{}
	if o.Hosts != "" {
		unsupported[record.LiveMigration] = o.Hosts
	}
	if o.Datastores != "" {
		unsupported[record.StorageMigration] = o.Datastores
	}
	if either := cmp.Or(o.Hosts, o.Datastores); either != "" {
		unsupported[record.SharedNothingMigration] = either
	}
	return unsupported
}

// WillMove reports whether a guest is to be migrated in some way, and no obstacle keeps it from that.
func (o Obstacles) WillMove(guest node.Demand, move node.Move) bool {
	return slices.Contains(guest.Moves, move) && o.Unsupported()[record.InfraKind(move)] == ""
}

// WillChangeHost reports whether any migration takes a guest to another host.
func (o Obstacles) WillChangeHost(guest node.Demand) bool {
	return o.WillMove(guest, node.LiveMove) || o.WillMove(guest, node.SharedNothingMove)
}

// WillChangeDatastore reports whether any migration takes a guest's disk to another datastore.
func (o Obstacles) WillChangeDatastore(guest node.Demand) bool {
	return o.WillMove(guest, node.StorageMove) || o.WillMove(guest, node.SharedNothingMove)
}

// TargetHost returns the host that a guest moves to. It goes to and fro between its home and the next host.
func TargetHost[Host comparable](hosts []Host, home, current Host) Host {
	if current != home {
		return home
	}
	return hosts[(slices.Index(hosts, home)+1)%len(hosts)]
}

// TargetDatastore returns the datastore that a guest's disk moves to. It goes to and fro between the first two.
// The function holds reports whether the disk is on a datastore now.
func TargetDatastore[Datastore any](datastores []Datastore, holds func(Datastore) bool) Datastore {
	if holds(datastores[1]) {
		return datastores[0]
	}
	return datastores[1]
}
