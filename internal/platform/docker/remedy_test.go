package docker

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"tilemark/internal/node"
	"tilemark/internal/platform"
)

func TestASocketThatDoesNotAnswerGetsCommands(t *testing.T) {
	for _, c := range []struct {
		refusal   error
		installed []string
		first     string
	}{
		{fs.ErrPermission, nil, "sudo usermod"},
		{fs.ErrNotExist, []string{"dockerd", "podman", "apt-get"}, "sudo systemctl enable --now docker"},
		{fs.ErrNotExist, []string{"podman", "apt-get"}, "systemctl --user enable --now podman.socket"},
		{fs.ErrNotExist, []string{"apt-get"}, "sudo apt-get install docker.io"},
		{fs.ErrNotExist, []string{"dnf"}, "sudo dnf install podman"},
	} {
		// This only words a finding, and dials nothing.
		has := func(name string) bool { return slices.Contains(c.installed, name) }
		got := explainSocket("/var/run/docker.sock", c.refusal, has)
		if got.Severity != platform.Blocker || len(got.Commands) == 0 || !strings.HasPrefix(got.Commands[0], c.first) {
			t.Errorf("%+v: %v", c, got)
		}
	}
}

func TestAnEngineThatIsDownIsNamedWithItsRemedy(t *testing.T) {
	socket := filepath.Join(t.TempDir(), "podman", "podman.sock")
	got := New(Settings{Hosts: []string{"unix://" + socket}}, nil, nil).Check(t.Context(), "", []node.Demand{{}})
	if len(got) != 1 || !strings.Contains(got[0].Message, socket) ||
		!strings.Contains(got[0].String(), "--now podman.socket") {
		t.Error(got)
	}
}
