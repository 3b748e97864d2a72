package vsphere

import (
	"archive/tar"
	"bytes"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vmware/govmomi/vim25/soap"
)

func saved(t *testing.T, content []byte) string {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestKnownHostsAsAnEditorSavesThem(t *testing.T) {
	client := soap.NewClient(&url.URL{Scheme: "https", Host: "vcenter.test"}, false)
	path := saved(t, []byte("\ufeffvcenter.test\tAB:CD \r\n"))
	if err := trustThumbprints(client, path+".absent"+string(filepath.ListSeparator)+path); err != nil {
		t.Fatal(err)
	}
	if got := client.Thumbprint("vcenter.test"); got != "AB:CD" {
		t.Errorf("the thumbprint is %q", got)
	}
}

func TestAnOVAOverItsLimitsIsRefused(t *testing.T) {
	for want, c := range map[string]struct{ files, size int }{"1 MiB": {1, 1<<20 + 1}, "100 files": {101, 0}} {
		var archive bytes.Buffer
		w := tar.NewWriter(&archive)
		for range c.files {
			if err := w.WriteHeader(&tar.Header{Name: "a.ovf", Size: int64(c.size)}); err != nil {
				t.Fatal(err)
			}
			if _, err := w.Write(make([]byte, c.size)); err != nil {
				t.Fatal(err)
			}
		}
		_, err := openOVA(saved(t, archive.Bytes()))
		if err == nil || !strings.Contains(err.Error(), "the limit of "+want) {
			t.Errorf("got %v, want the limit of %s", err, want)
		}
	}
}
