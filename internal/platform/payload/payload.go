// Package payload is this program in a form that runs on any Linux of its
// architecture. A binary that links the C library takes that along, with its loader.
package payload

import (
	"debug/elf"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/prometheus/procfs"

	"tilemark/internal/node"
	"tilemark/internal/support/textfile"
)

// Payload is the files that an agent needs.
type Payload struct {
	// parts holds what is executed and, if that is a loader, then the program and its libraries.
	parts [][]byte
}

// Source returns a payload when one is first needed.
type Source func() (Payload, error)

// Own is the source of this very program, or else of its build for the nodes' architecture.
var Own Source = sync.OnceValues(own)

// Static returns the source of a program that needs no library.
func Static(path string) Source {
	return sync.OnceValues(func() (Payload, error) { return read(path) })
}

func read(paths ...string) (p Payload, err error) {
	for _, path := range paths {
		part, err := textfile.ReadFile(path, textfile.GiB)
		if err != nil {
			return p, fmt.Errorf("reading the agent: %w", err)
		}
		p.parts = append(p.parts, part)
	}
	return p, nil
}

func own() (Payload, error) {
	const self = "/proc/self/exe"
	if architecture := node.Remote(); !architecture.Native() {
		return foreign(architecture)
	}
	program, err := elf.Open(self)
	if err != nil {
		return Payload{}, err
	}
	defer program.Close()
	i := slices.IndexFunc(program.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP })
	if i < 0 {
		return read(self)
	}
	name, err := io.ReadAll(program.Progs[i].Open())
	if err != nil {
		return Payload{}, err
	}
	loader := strings.TrimRight(string(name), "\x00")
	libraries, err := librariesBeside(loader)
	if err != nil {
		return Payload{}, err
	}
	return read(append([]string{loader, self}, libraries...)...)
}

// librariesBeside returns those that this process has loaded, apart from the modules that look up names.
func librariesBeside(loader string) (paths []string, err error) {
	process, err := procfs.Self()
	if err != nil {
		return nil, err
	}
	mappings, err := process.ProcMaps()
	loaderFile, _ := os.Stat(loader) // without it, reading it fails
	for _, m := range mappings {
		needed := strings.Contains(m.Pathname, ".so") && !strings.Contains(m.Pathname, "/libnss_")
		if !needed || slices.Contains(paths, m.Pathname) {
			continue
		}
		if file, _ := os.Stat(m.Pathname); !os.SameFile(file, loaderFile) {
			paths = append(paths, m.Pathname)
		}
	}
	return paths, err
}

// Names returns the files' names in an archive.
func (p Payload) Names() []string {
	names := []string{"tilemark"}
	for i := 1; i < len(p.parts); i++ {
		names = append(names, fmt.Sprint("part", i))
	}
	return names
}

// Command returns the start of the program's command line, given where each of Names can be opened.
func (p Payload) Command(at func(name string) string) []string {
	paths := p.Names()
	for i, name := range paths {
		paths[i] = at(name)
	}
	if len(paths) <= 2 {
		return paths
	}
	return []string{paths[0], "--preload", strings.Join(paths[2:], ":"), paths[1]}
}

// Environment keeps a C library that came along from loading the modules of the system that it finds.
const Environment = "GODEBUG=netdns=go"

// CheckMachine refuses a machine that cannot run the program. The names are those of uname or of Go.
func CheckMachine(system, architecture string) error {
	switch has, want := node.ArchitectureOf(architecture), node.Remote(); {
	case !strings.EqualFold(system, "linux"):
		return fmt.Errorf("it runs %s, and nodes need Linux", system)
	case has != want:
		return fmt.Errorf("it runs Linux on %s, and this run's nodes are for Linux on %s; set %s=%[1]s",
			has, want, node.ArchitectureVariable)
	}
	return nil
}
