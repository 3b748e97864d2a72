package kubernetes

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tilemark/internal/support/textfile"
)

const kubeconfig = `{apiVersion: v1, kind: Config, current-context: c, users: [{name: u, user: {%s}}],
  clusters: [{name: c, cluster: {server: "https://cluster.test"}}],
  contexts: [{name: c, context: {cluster: c, user: u}}]}`

func TestAKubeconfigAndItsFilesHaveALimit(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{"large": "", "config": fmt.Sprintf(kubeconfig, "tokenFile: large")} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Truncate(filepath.Join(dir, "large"), int64(textfile.Credentials)+1); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"large", "config"} {
		_, err := loadKubeconfig(Settings{Hosts: []string{filepath.Join(dir, name)}})
		if err == nil || !strings.Contains(err.Error(), "large: it is larger than the limit of 16 MiB") {
			t.Errorf("%s gave %v", name, err)
		}
	}
}

func TestAKubeconfigMayComeThroughAPipe(t *testing.T) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	fmt.Fprintf(w, kubeconfig, "token: abc")
	w.Close()
	config, err := loadKubeconfig(Settings{Hosts: []string{fmt.Sprint("/dev/fd/", r.Fd())}})
	if err != nil || config.Host != "https://cluster.test" || config.BearerToken != "abc" {
		t.Errorf("%v, %v", config, err)
	}
}
