package payload

import (
	"debug/buildinfo"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"

	"tilemark/internal/node"
)

// foreign reads the build for Linux that lies beside this program, which nodes cannot run.
func foreign(architecture node.Architecture) (Payload, error) {
	self, err := os.Executable()
	if err == nil {
		self, err = filepath.EvalSymlinks(self)
	}
	if err != nil {
		return Payload{}, err
	}
	path := filepath.Join(filepath.Dir(self), "tilemark-linux-"+string(architecture))
	if err := checkBuild(path, architecture); err != nil {
		return Payload{}, fmt.Errorf("nodes need tilemark for Linux on %s, from the same release, as %s: %w",
			architecture, path, err)
	}
	return read(path)
}

func checkBuild(path string, architecture node.Architecture) error {
	build, err := buildinfo.ReadFile(path)
	if err != nil {
		return err
	}
	wanted := []debug.BuildSetting{
		{Key: "GOOS", Value: "linux"}, {Key: "GOARCH", Value: string(architecture)}, {Key: "CGO_ENABLED", Value: "0"},
	}
	for _, want := range wanted {
		if !slices.Contains(build.Settings, want) {
			return fmt.Errorf("it was not built with %s=%s", want.Key, want.Value)
		}
	}
	if own, ok := debug.ReadBuildInfo(); ok && own.Main.Version != build.Main.Version {
		return fmt.Errorf("it is of version %s, and this is %s", build.Main.Version, own.Main.Version)
	}
	return nil
}
