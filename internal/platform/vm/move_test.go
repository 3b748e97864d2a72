package vm_test

import (
	"maps"
	"testing"

	"tilemark/internal/node"
	"tilemark/internal/platform/vm"
	"tilemark/internal/record"
)

func TestAnObstacleRulesOutEachMigrationThatMeetsIt(t *testing.T) {
	guest := node.Demand{Moves: []node.Move{node.LiveMove, node.SharedNothingMove}}
	for _, c := range []struct {
		obstacles       vm.Obstacles
		want            map[record.InfraKind]string
		host, datastore bool
	}{
		{host: true, datastore: true},
		{
			obstacles: vm.Obstacles{Hosts: "one host"},
			want:      map[record.InfraKind]string{record.LiveMigration: "one host", record.SharedNothingMigration: "one host"},
		},
		{
			obstacles: vm.Obstacles{Datastores: "one pool"}, host: true,
			want: map[record.InfraKind]string{record.StorageMigration: "one pool", record.SharedNothingMigration: "one pool"},
		},
	} {
		o := c.obstacles
		if got := o.Unsupported(); !maps.Equal(got, c.want) {
			t.Errorf("%+v rules out %v", o, got)
		}
		if host, datastore := o.WillChangeHost(guest), o.WillChangeDatastore(guest); host != c.host || datastore != c.datastore {
			t.Errorf("with %+v, a change of host is %v, and of datastore %v", o, host, datastore)
		}
	}
}

func TestAGuestMovesToAndFro(t *testing.T) {
	places := []string{"a", "b", "c"}
	for current, want := range map[string]string{"c": "a", "a": "c", "b": "c"} {
		if got := vm.TargetHost(places, "c", current); got != want {
			t.Errorf("a guest of host c moves from %s to %s", current, got)
		}
	}
	for current, want := range map[string]string{"a": "b", "b": "a", "c": "b"} {
		if got := vm.TargetDatastore(places, func(d string) bool { return d == current }); got != want {
			t.Errorf("a disk moves from %s to %s", current, got)
		}
	}
}
