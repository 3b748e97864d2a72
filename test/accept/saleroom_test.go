//go:build accept

package accept

import (
	"bufio"
	"bytes"
	"context"
	"image"
	"image/color"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

// sampleSeed is that of "serve", and a study's default.
const sampleSeed = 1

// saleroom is a running auction site.
type saleroom struct {
	// front is where people come in.
	front string
	// servers are the application servers themselves. On the embedded stack the only one is the front.
	servers []string
}

// onBothStacks runs checks on each stack's site.
func onBothStacks(t *testing.T, check func(*testing.T, saleroom)) {
	t.Helper()
	binary := build(t)
	t.Run("embedded", func(t *testing.T) { check(t, serveAuction(t, binary)) })
	t.Run("full", func(t *testing.T) { holdFullAuction(t, binary, check) })
}

// serveAuction runs "tilemark serve auction" until the test ends.
func serveAuction(t *testing.T, binary string) saleroom {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), binary, "serve", "auction")
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(os.Interrupt) }, time.Minute
	var log bytes.Buffer
	cmd.Env, cmd.Stderr = append(os.Environ(), "TMPDIR="+t.TempDir()), &log
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != 130 || strings.Contains(log.String(), "level=ERROR") {
			t.Errorf("serve ended with %v, and logged:\n%s", cmd.ProcessState, &log)
		}
	})
	line, _ := bufio.NewReader(stdout).ReadString('\n')
	url, serving := strings.CutPrefix(strings.TrimSpace(line), "Serving ")
	if !serving {
		t.Fatalf("serve printed %q", line)
	}
	return saleroom{front: url, servers: []string{url}}
}

// holdFullAuction keeps "auction-full" in its warm-up during a check, with one simulated user, who has the first five accounts.
func holdFullAuction(t *testing.T, binary string, check func(*testing.T, saleroom), settings ...string) {
	t.Helper()
	settings = append(settings, "load={users: 1}", "timing={ramp: 0s, warmup: 15m, measure: 4s}")
	r := start(t, []string{binary}, append(sets(settings...), "auction-full")...)
	alive, ended := context.WithCancel(t.Context())
	go func() {
		defer ended()
		_ = r.Wait() // the exit code is checked below
	}()
	defer func() {
		_ = r.Process.Signal(os.Interrupt) // it may have ended already
		if <-alive.Done(); r.ProcessState.ExitCode() != 130 {
			t.Errorf("the run ended with %v, and not for the interrupt", r.ProcessState)
		}
	}()
	for tick := time.Tick(100 * time.Millisecond); ; {
		if records, _ := os.ReadFile(filepath.Join(r.out, "steps", "001", "seconds.jsonl")); len(records) > 0 {
			break
		}
		select {
		case <-tick:
		case <-alive.Done():
			t.Fatal("the run ended before its step")
		}
	}
	fronts := configured(t, r.scratch, "haproxy.cfg", `listen site\s+bind (\S+)`, "https://")
	servers := configured(t, r.scratch, "nginx.conf", `server (\S+:\d+) fail_timeout`, "http://")
	if len(fronts) != 1 || len(servers) != 2 || servers[0] == servers[1] {
		t.Fatalf("want one balancer and two application servers, and found %q and %q", fronts, servers)
	}
	check(t, saleroom{front: fronts[0], servers: servers})
}

// configured returns the addresses that a pattern finds in a service's configuration, among a run's nodes.
func configured(t *testing.T, nodes, file, pattern, scheme string) (urls []string) {
	t.Helper()
	_ = filepath.WalkDir(nodes, func(path string, entry fs.DirEntry, err error) error { // the services' other files come and go
		if err == nil && entry.Name() == file {
			text, _ := os.ReadFile(path)
			for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(string(text), -1) {
				urls = append(urls, scheme+match[1])
			}
		}
		return nil
	})
	return urls
}

// photograph is a gradient, for uploading.
func photograph(width, height int) image.Image {
	picture := image.NewRGBA(image.Rect(0, 0, width, height))
	for y := range height {
		for x := range width {
			picture.SetRGBA(x, y, color.RGBA{R: uint8(255 * x / width), G: uint8(255 * y / height), B: 160, A: 0xff})
		}
	}
	return picture
}
