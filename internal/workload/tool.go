package workload

import (
	"context"
	"regexp"

	"tilemark/internal/child"
	"tilemark/internal/node"
)

// Fio is the tool that measures disks.
var Fio = node.Program{Name: "fio", Packages: "fio"}

// Tool is a program that has been found in a job's node.
type Tool struct {
	Name, Dir string
	// Versions holds its own, if it gave one.
	Versions map[string]string
	path     string
}

var versionNumber = regexp.MustCompile(`\d+(\.\d+)+`)

// FindTool also asks the program for its version.
func FindTool(ctx context.Context, bench JobEnv, program node.Program) (Tool, error) {
	path, err := child.Find(program)
	if err != nil {
		return Tool{}, err
	}
	t := Tool{Name: program.Name, Dir: bench.Dir, Versions: map[string]string{}, path: path}
	text, err := child.Run(ctx, t.Command("--version"))
	if number := versionNumber.Find(text); number != nil {
		t.Versions[t.Name] = string(number)
	}
	return t, err
}

// Command returns one that runs the tool in the node's folder.
func (t Tool) Command(args ...string) child.Command {
	return child.Command{Words: append([]string{t.path}, args...), Dir: t.Dir}
}

// Run returns what the tool prints, as a file of that name.
func (t Tool) Run(ctx context.Context, file string, args ...string) (Output, error) {
	text, err := child.Run(ctx, t.Command(args...))
	return Output{Files: map[string][]byte{file: text}, Tools: t.Versions}, err
}
