package workload

import (
	"context"
	"regexp"

	"tilemark/internal/node"
	"tilemark/internal/support/child"
)

// Fio is the tool that measures disks.
var Fio = node.Program{Name: "fio", Packages: "fio"}

// Tool is a program that has been found in a job's node.
type Tool struct {
	Name, Dir string
	// Versions maps the tool's name to its version, if it printed one.
	Versions map[string]string
	path     string
}

var versionNumber = regexp.MustCompile(`\d+(\.\d+)+`)

// FindTool finds a program in a job's node, and asks it for its version.
func FindTool(ctx context.Context, env JobEnv, program node.Program) (Tool, error) {
	path, err := child.Find(program)
	if err != nil {
		return Tool{}, err
	}
	t := Tool{Name: program.Name, Dir: env.Dir, Versions: map[string]string{}, path: path}
	text, err := child.Run(ctx, t.Command("--version"))
	if number := versionNumber.Find(text); number != nil {
		t.Versions[t.Name] = string(number)
	}
	return t, err
}

// Command returns a command that runs the tool in the node's folder.
func (t Tool) Command(args ...string) child.Command {
	return child.Command{Words: append([]string{t.path}, args...), Dir: t.Dir}
}

// Run runs the tool, and returns what it prints as an output file with the given name.
func (t Tool) Run(ctx context.Context, file string, args ...string) (Output, error) {
	text, err := child.Run(ctx, t.Command(args...))
	return Output{Files: map[string][]byte{file: text}, Tools: t.Versions}, err
}
