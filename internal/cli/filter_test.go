package cli_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tilemark/internal/storage/iofilter/nbd"
)

func TestFilterRefusesBadInputAndCreatesNothing(t *testing.T) {
	d := newDesk(t)
	d.write("thesis", "mine")
	const good = "--file disk.img --size 1MiB --listen unix:s "
	for args, reason := range map[string]string{
		"--file disk.img":                                        "an address to --listen at",
		"--file disk.img --listen unix:s":                        "to create it, give --size",
		good + "--size lots":                                     "--size must be",
		good + "--listen 10809":                                  "HOST:PORT or unix:PATH",
		good + "--listen unix:thesis":                            "--listen:",
		good + "--file sub/disk.img":                             "two files are called disk.img",
		good + "--file thesis":                                   "is not resized",
		good + "--chain cahce":                                   `did you mean "cache"?`,
		good + "--set cache.size=1MiB":                           `unknown key "cache"`,
		good + "--chain cache --set cache.mode=lazy":             "write-back",
		good + "--chain cache --state nowhere":                   "there is no folder nowhere",
		good + "--chain cache,mirror --set cache.on=thesis":      "tilemark did not create",
		good + `--chain shares --set shares.weights={"a.img":2}`: "there is no such disk",
	} {
		d.start(append([]string{"filter"}, strings.Fields(args)...)...).end(2, reason)
		left, _ := os.ReadDir(d.dir)
		if thesis, _ := os.ReadFile(filepath.Join(d.dir, "thesis")); len(left) != 1 || string(thesis) != "mine" {
			t.Fatalf("%s left %v, and the thesis reads %q", args, left, thesis)
		}
	}
}

func TestFilterServesAndWritesBackWhenInterrupted(t *testing.T) {
	d := newDesk(t)
	t.Chdir(d.dir) // the socket's full path may be too long
	p := d.start("filter", "--file", "disk.img", "--size", "1MiB", "--listen", "unix:s", "--chain", "cache,delay", "--set", "cache.mode=write-back")
	p.await("simulated")
	client, err := nbd.Dial(nbd.Address{Network: "unix", Address: "s"})
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	sent, found := []byte("never flushed"), make([]byte, 13)
	if err := errors.Join(client.Write(sent, 0), client.Read(found, 0)); err != nil || !bytes.Equal(found, sent) {
		t.Fatalf("read %q: %v", found, err)
	}
	if file, _ := os.ReadFile("disk.img"); bytes.HasPrefix(file, sent) {
		t.Fatal("the cache wrote through")
	}
	if err := p.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	p.end(130, "Serving nbd+unix:///disk.img?socket=s", "hit rate 50.0%")
	file, _ := os.ReadFile("disk.img")
	if left, _ := filepath.Glob("*"); !bytes.HasPrefix(file, sent) || strings.Join(left, " ") != "disk.img disk.img.cache" {
		t.Errorf("the file starts with %.13q, and the folder has %v", file, left)
	}
}
