package docker

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/moby/moby/client"

	"tilemark/internal/support/textfile"
)

// checkContext refuses the usual engine if Docker's own commands would go to another,
// since a result would then be taken for that of a machine that was never measured.
func checkContext(usual string) error {
	if os.Getenv(client.EnvOverrideHost) != "" {
		return nil // it wins over any context
	}
	name, engine, err := currentContext()
	switch {
	case err != nil:
		return fmt.Errorf("the current Docker context cannot be read (%w); name the engine under platform.hosts", err)
	case name == "default" || sameEngine(engine, usual):
		return nil
	}
	return fmt.Errorf("the current Docker context, %s, is %s and not %s; "+
		"name the engine to measure under platform.hosts", name, engine, usual)
}

// dockerConfig holds what we read from Docker's config.json and from a context's meta.json.
type dockerConfig struct {
	CurrentContext string
	Endpoints      struct{ Docker struct{ Host string } }
}

func readConfig(path ...string) (config dockerConfig, err error) {
	text, err := textfile.ReadFile(filepath.Join(path...), textfile.Credentials)
	if err == nil && len(text) > 0 {
		err = json.Unmarshal(text, &config)
	}
	return config, err
}

func currentContext() (name, engine string, _ error) {
	home, _ := os.UserHomeDir() // without one there is no configuration
	dir := cmp.Or(os.Getenv("DOCKER_CONFIG"), filepath.Join(home, ".docker"))
	config, err := readConfig(dir, "config.json")
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
		return "", "", err
	}
	name = cmp.Or(os.Getenv("DOCKER_CONTEXT"), config.CurrentContext, "default")
	if name == "default" {
		return name, "", nil
	}
	meta, err := readConfig(dir, "contexts", "meta", fmt.Sprintf("%x", sha256.Sum256([]byte(name))), "meta.json")
	return name, meta.Endpoints.Docker.Host, err
}

// sameEngine allows for a link from the usual socket, as Docker Desktop makes.
func sameEngine(a, b string) bool {
	first, errFirst := os.Stat(strings.TrimPrefix(a, "unix://"))
	second, errSecond := os.Stat(strings.TrimPrefix(b, "unix://"))
	return a == b || errFirst == nil && errSecond == nil && os.SameFile(first, second)
}
