package node

import (
	"cmp"
	"os"
	"runtime"
)

// Architecture is a kind of processor, as Go names it.
type Architecture string

// ArchitectureVariable names the nodes' architecture, where that is not the usual one.
const ArchitectureVariable = "TILEMARK_ARCH"

// ArchitectureOf reads a name of uname's or of Go's.
func ArchitectureOf(name string) Architecture {
	return cmp.Or(map[string]Architecture{"x86_64": "amd64", "aarch64": "arm64"}[name], Architecture(name))
}

// Remote returns the architecture of nodes on other machines: this machine's if it runs Linux, and otherwise amd64.
func Remote() Architecture {
	usual := "amd64"
	if runtime.GOOS == "linux" {
		usual = runtime.GOARCH
	}
	return ArchitectureOf(cmp.Or(os.Getenv(ArchitectureVariable), usual))
}

// Native reports whether this very program runs on Linux of that architecture.
func (a Architecture) Native() bool { return runtime.GOOS == "linux" && string(a) == runtime.GOARCH }
