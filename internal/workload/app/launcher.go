package app

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"tilemark/internal/node"
	"tilemark/internal/support/child"
	"tilemark/internal/workload"
)

// launcher makes the commands of one server, which all have the same user, environment and working folder.
type launcher struct {
	role      *Role
	place     place
	variables variables
	// image is empty unless the node was started from the role's.
	image node.ImageConfig
	// template has all of a command but its words. log is the file for the server's own output.
	template child.Command
	log      string
}

// newLauncher makes the server's folders, and unpacks its files.
func newLauncher(role *Role, site workload.Site, own place) (*launcher, error) {
	home := filepath.Join(site.Dir, string(site.Name))
	l := &launcher{role: role, place: own, image: site.Image, log: filepath.Join(home, workload.OutputFile)}
	l.place.data = filepath.Join(home, "data")
	if site.Files != nil {
		l.place.files = filepath.Join(home, "files")
	}
	l.variables = variablesOf(l.place, site.Place)
	l.template = child.Command{
		Dir: cmp.Or(l.place.files, l.image.Dir, l.place.data), Scratch: home, Unset: agentsOwn, Env: l.image.Env,
	}
	if err := l.template.SwitchTo(cmp.Or(role.User, l.image.User), site.Dir); err != nil {
		return nil, err
	}
	l.template.Env = append(l.template.Env, "PORT="+own.port)
	for _, key := range slices.Sorted(maps.Keys(role.Env)) {
		l.template.Env = append(l.template.Env, key+"="+l.variables.fillIn(role.Env[key])[0])
	}
	if err := os.RemoveAll(home); err != nil { // an interrupted attempt may have left it
		return nil, err
	}
	for _, dir := range []string{home, l.place.data, l.place.files} {
		if dir == "" {
			continue
		}
		if err := errors.Join(os.Mkdir(dir, 0o700), l.template.Own(dir)); err != nil {
			return nil, err
		}
	}
	if site.Files == nil {
		return l, nil
	}
	return l, unpack(site.Files, l.place.files, l.template.Own)
}

// agentsOwn are the variables that a platform sets for the agent. They would tune an application that is written in Go.
var agentsOwn = []string{"GOMAXPROCS", "GODEBUG"}

// stopGrace is how long a server has to end by itself. It is Docker's.
const stopGrace = 10 * time.Second

// serving returns the command of the server itself.
func (l *launcher) serving() (child.Command, error) {
	words, dir := l.variables.fillIn(l.role.Command...), l.template.Dir
	if words == nil {
		words, dir = slices.Concat(l.image.Entrypoint, l.image.Cmd), cmp.Or(l.image.Dir, "/")
		if l.role.Args != nil {
			words = slices.Concat(l.image.Entrypoint, l.variables.fillIn(l.role.Args...))
		}
	}
	if len(words) == 0 {
		return child.Command{}, fmt.Errorf(`the image %s has no command of its own; give the role a "command"`,
			l.role.Image)
	}
	command, err := l.commandIn(dir, words)
	command.Log, command.Grace, command.Stop = l.log, stopGrace, child.SignalNamed(l.image.StopSignal)
	return command, err
}

func (l *launcher) command(words []string) (child.Command, error) {
	return l.commandIn(l.template.Dir, words)
}

// commandIn finds a command's program as a shell in a folder would, by the PATH that it is to have.
func (l *launcher) commandIn(dir string, words []string) (child.Command, error) {
	command := l.template
	command.Dir, command.Words = dir, slices.Clone(words)
	if strings.Contains(words[0], "/") {
		return command, nil
	}
	search := cmp.Or(os.Getenv("PATH"), "/usr/local/sbin:/usr/local/bin:/usr/bin:/sbin:/bin")
	for _, variable := range command.Env {
		if path, isPath := strings.CutPrefix(variable, "PATH="); isPath {
			search = path
		}
	}
	const remedy = `install it, or give the role an "image" that has it`
	found, err := child.FindIn(search, node.Program{Name: words[0], Source: remedy})
	command.Words[0] = found
	return command, err
}
