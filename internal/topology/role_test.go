package topology

import (
	"slices"
	"testing"

	"tilemark/internal/node"
	"tilemark/internal/workload"
)

func after(roles ...node.Role) Role { return Role{Tier: workload.Tier{After: roles}} }

func TestRolesAreLinkedByTheirLongestChain(t *testing.T) {
	roles := map[node.Role]Role{"db": {}, "cache": after("db"), "app": after("db", "cache"), "web": after("app"), "other": {}}
	if !Link(roles) {
		t.Fatal("they were taken for a cycle")
	}
	web := roles["web"]
	if web.Depth != 3 || !slices.Equal(web.Upstream, []node.Role{"app", "cache", "db"}) || roles["other"].Depth != 0 {
		t.Errorf("got %+v", roles)
	}
	if !web.Knows("db") || web.Follows("db") || !web.Follows("app") || web.Knows("other") {
		t.Errorf("the web servers know or follow the wrong roles: %+v", web)
	}
}

func TestACycleOfRolesIsFound(t *testing.T) {
	if Link(map[node.Role]Role{"a": after("b"), "b": after("c"), "c": after("a")}) {
		t.Error("it was linked")
	}
}
