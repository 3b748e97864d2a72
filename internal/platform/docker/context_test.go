package docker

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAContextForAnotherEngineIsRefused(t *testing.T) {
	dir := t.TempDir()
	write := func(name, text string) error {
		path := filepath.Join(dir, name)
		return errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600))
	}
	addContext := func(name, engine string) error {
		path := fmt.Sprintf("contexts/meta/%x/meta.json", sha256.Sum256([]byte(name)))
		return write(path, fmt.Sprintf(`{"Name": %q, "Endpoints": {"docker": {"Host": %q}}}`, name, engine))
	}
	usual := filepath.Join(dir, "usual.sock")
	err := errors.Join(
		write("config.json", `{"currentContext": "lab"}`), addContext("lab", "ssh://lab.invalid"),
		write("desktop.sock", ""), os.Symlink("desktop.sock", usual),
		addContext("desktop", "unix://"+dir+"/desktop.sock"),
	)
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("DOCKER_CONFIG", dir)
	for _, c := range []struct{ context, host, says string }{
		{says: "context, lab, is ssh://lab.invalid"},
		{host: "unix://" + usual},
		{context: "default"},
		{context: "desktop"},
		{context: "absent", says: "cannot be read"},
	} {
		t.Setenv("DOCKER_CONTEXT", c.context)
		t.Setenv("DOCKER_HOST", c.host)
		err := checkContext("unix://" + usual)
		if (err == nil) != (c.says == "") || !strings.Contains(fmt.Sprint(err), c.says) {
			t.Errorf("%+v gave %v", c, err)
		}
	}
}
