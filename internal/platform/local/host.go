//go:build linux

package local

import (
	"context"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"tilemark/internal/platform"
	"tilemark/internal/record"
)

// Describe returns this machine, with the number of CPUs on which we may run.
func (p *Platform) Describe(context.Context) ([]record.Host, error) {
	cpus, err := p.processors()
	if err != nil {
		return nil, err
	}
	host := record.Host{
		Name:   hostname(),
		CPUs:   len(cpus.topology),
		Memory: field(readText(filepath.Join(p.proc, "meminfo")), "MemTotal:"),
		Kernel: kernelName(),
	}
	host.CPUModel = platform.CPUModel(p.proc)
	return []record.Host{host}, nil
}

func hostname() string {
	if name, err := os.Hostname(); err == nil && name != "" {
		return name
	}
	return "localhost"
}

// kernelName reads like "Linux 6.8.0".
func kernelName() string {
	var name unix.Utsname
	if unix.Uname(&name) != nil {
		return "Linux"
	}
	return "Linux " + unix.ByteSliceToString(name.Release[:])
}
