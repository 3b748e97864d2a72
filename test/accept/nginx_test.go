//go:build accept && linux

package accept

import (
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"
	"testing"
	"time"
)

const nginxConfig = `daemon off; master_process off; pid nginx.pid; error_log stderr;
worker_rlimit_nofile 12000;
events { worker_connections 11000; }
http {
	access_log off; sendfile on; tcp_nopush on; open_file_cache max=10;
	keepalive_requests 1000000000; keepalive_timeout 1h; client_header_timeout 1h;
	client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
	server {
		listen %s backlog=4096; root .;
		location /zipped { add_header Content-Encoding gzip; }
	}
}
`

// startNginx serves /1k, /1m and /zipped from one process on the last CPU, and returns its URL.
func startNginx(t *testing.T) string {
	t.Helper()
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	address, dir := free.Addr().String(), t.TempDir()
	free.Close()
	noise := make([]byte, 1<<20)
	rand.Read(noise)
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	fmt.Fprintf(zipper, "%x end", noise[:30_000])
	err = zipper.Close()
	for name, content := range map[string][]byte{"nginx.conf": fmt.Appendf(nil, nginxConfig, address), "1k": noise[:1024], "1m": noise, "zipped": zipped.Bytes()} {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	nginx := exec.Command("prlimit", "--nofile=12000", "taskset", "-c", strconv.Itoa(runtime.NumCPU()-1), "nginx", "-e", "stderr", "-p", dir, "-c", "nginx.conf")
	nginx.Stderr, nginx.SysProcAttr = t.Output(), &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := errors.Join(err, nginx.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = nginx.Process.Kill(), nginx.Wait() })
	for tick, tries := time.Tick(20*time.Millisecond), 0; tries < 500; tries++ {
		if conn, err := net.Dial("tcp", address); err == nil {
			conn.Close()
			return "http://" + address
		}
		<-tick
	}
	t.Fatal("nginx does not listen")
	return ""
}
