package app

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/name"

	"tilemark/internal/node"
	"tilemark/internal/study"
)

// Role is one kind of an application's servers.
type Role struct {
	Name  node.Role `study:"name,required"`
	Image string    `study:"image"`
	// Command replaces all that the image would run, and Args only the arguments that it would give its entrypoint.
	Command []string          `study:"command"`
	Args    []string          `study:"args"`
	Env     map[string]string `study:"env"`
	// User is who runs its programs, where the node has root's rights.
	User string `study:"user"`
	// Port is 0 if it listens wherever it is told to.
	Port  int       `study:"port,min=1,max=65535"`
	Ready Readiness `study:"ready"`
	// Load is run before each step by the role's first server, and Audit after each by all of them.
	Load  []string `study:"load"`
	Audit []string `study:"audit"`
}

// Readiness is what a server must do, beyond taking connections, before it counts as started.
type Readiness struct {
	Path    string        `study:"path"`
	Command []string      `study:"command"`
	Timeout time.Duration `study:"timeout,min=1s,max=24h"`
}

// roleSettings is one entry of "roles".
type roleSettings struct {
	Role
	Files study.Section `study:"files"`
}

const mostRoles = 20

// roleName leaves room for the numbers of a tile and of a server, within a label of the DNS.
var roleName = regexp.MustCompile(`^[a-z]([a-z0-9-]{0,18}[a-z0-9])?$`)

// numbered matches a name that could be taken for that of another role's node.
var numbered = regexp.MustCompile(`-\d+$`)

func (s *Settings) addRoles(list study.Section, given []roleSettings) {
	if len(given) > mostRoles {
		list.Faultf("%s can have at most %d entries", list, mostRoles)
		return
	}
	s.archives = map[node.Role]archive{}
	for i, settings := range given {
		at, role := list.Index(i), settings.Role
		role.Name = node.Role(strings.ToLower(strings.TrimSpace(string(role.Name))))
		switch at := at.Key("name"); {
		case !roleName.MatchString(string(role.Name)) || numbered.MatchString(string(role.Name)):
			at.Faultf("%s must be up to 20 letters, digits and hyphens, such as web, and cannot end like web-1", at)
		case role.Name == node.Driver:
			at.Faultf("%q is the role of the nodes that make the load; choose another name", role.Name)
		case s.role(role.Name) != nil:
			at.Faultf("two roles are called %q; give each a name of its own", role.Name)
		}
		role.check(at)
		s.checkVariables(at, role, settings.Files.Exists())
		if files, ok := pack(settings.Files); ok {
			s.archives[role.Name] = files
		}
		s.Roles = append(s.Roles, role)
	}
}

// role returns nil if there is none of that name.
func (s *Settings) role(name node.Role) *Role {
	if i := slices.IndexFunc(s.Roles, func(r Role) bool { return r.Name == name }); i >= 0 {
		return &s.Roles[i]
	}
	return nil
}

func (r Role) check(at study.Section) {
	switch {
	case r.Image == "" && r.Command == nil:
		at.Faultf(`%s needs an "image" or a "command", such as [python3, app.py, "{{port}}"]`, at)
	case r.Command != nil && r.Args != nil:
		at.Key("args").Faultf(`"args" are for the image's own entrypoint; add them to "command"`)
	}
	if _, err := name.ParseReference(r.Image); r.Image != "" && err != nil {
		at.Key("image").Faultf("%s must name an image, such as postgres:17", at.Key("image"))
	}
	commands := []study.Section{at.Key("command"), at.Key("load"), at.Key("audit"), at.Key("ready").Key("command")}
	for _, command := range commands {
		program := strings.TrimSpace(command.Index(0).Written())
		if command.Exists() && (program == "" || !command.IsList() && strings.Contains(program, " ")) {
			command.Faultf(`%s must be a list of a program and its arguments; for a shell, write [sh, -c, "..."]`,
				command)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(r.Env)) {
		if key == "" || strings.ContainsAny(key, "=\x00") {
			at.Key("env").Key(key).Faultf("%q cannot be the name of a variable", key)
		}
	}
	if at := at.Key("ready").Key("path"); at.Exists() && !strings.HasPrefix(r.Ready.Path, "/") {
		at.Faultf("%s must be a path such as /health", at)
	}
}

func (r Role) spec() node.Spec {
	spec := node.Spec{Role: r.Name, CPUs: 1, Port: r.Port}
	spec.Image = node.Image{Name: r.Image, OwnCommand: r.Image != "" && r.Command == nil}
	if r.Command != nil {
		spec.Flavour = node.Full
	}
	if r.User != "" {
		spec.Privileges = node.SwitchUser
	}
	return spec
}

// programs returns the one that its command takes from the system, if a platform can check for that.
func (r Role) programs() []node.Program {
	if len(r.Command) == 0 || strings.ContainsAny(r.Command[0], "/{") || r.Env["PATH"] != "" {
		return nil
	}
	remedy := `install it, or write ./` + r.Command[0] + ` if it is among the "files"`
	return []node.Program{{Name: r.Command[0], Source: remedy}}
}
