package service

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"syscall"

	"tilemark/internal/child"
	"tilemark/internal/node"
)

// WebServer is a kind of proxy that ends TLS, caches what may be cached, and deals requests among application servers.
type WebServer struct {
	Program node.Program
	// configure writes its file, given a Web whose fields are set.
	configure func(*Web) error
	version   string
	args      func(dir string) []string
	status    string
	reload    syscall.Signal
	// ready is what it prints at each start and each reload.
	ready string
}

// Web is a running WebServer.
type Web struct {
	*Service
	kind        WebServer
	statusPort  string
	upstreams   []string
	most, users int
	process     *child.Process
}

// StartWeb starts one before the application servers at some addresses, of which there can come to be most.
func StartWeb(ctx context.Context, kind WebServer, home Home, certificate tls.Certificate, upstreams []string, most int) (*Web, error) {
	port, err := freePort()
	s, openErr := open(home, kind.Program)
	if err := cmp.Or(err, openErr); err != nil {
		return nil, err
	}
	w := &Web{Service: s, kind: kind, statusPort: port, upstreams: upstreams, most: most}
	s.statistics = statusPage(port, kind.status)
	_, err = s.steps(
		func() error { return s.identify(ctx, kind.Program, kind.version) },
		func() error { return s.hideCertificate(certificate) },
		func() error { return w.Restart(ctx, 0) })
	return w, err
}

// certificateFile has the key too.
const certificateFile = "certificate.pem"

func (s *Service) hideCertificate(certificate tls.Certificate) error {
	key, err := x509.MarshalPKCS8PrivateKey(certificate.PrivateKey)
	if err != nil {
		return err
	}
	return s.hide(certificateFile, append(
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]})...))
}

// Restart sizes the server for so many users, and empties its cache, in which one step's pictures would stand for the next one's.
func (w *Web) Restart(ctx context.Context, users int) (err error) {
	w.Stop()
	w.users = users
	if err := cmp.Or(os.RemoveAll(w.path("cache")), w.mkdir("cache"), w.kind.configure(w)); err != nil {
		return err
	}
	w.process, err = w.start(ctx, launch{program: w.kind.Program, args: w.kind.args(w.home.Dir), ready: w.kind.ready})
	return err
}

// Rewire has new requests go to other application servers. Those under way go on.
func (w *Web) Rewire(ctx context.Context, upstreams []string) error {
	w.upstreams = upstreams
	loads := func() int { return bytes.Count(w.process.Output(), []byte(w.kind.ready)) }
	before := loads()
	if err := cmp.Or(w.kind.configure(w), w.process.Signal(w.kind.reload)); err != nil {
		return err
	}
	ctx, cancel := child.Within(ctx, patience)
	defer cancel()
	return w.process.Await(ctx, func() bool { return loads() > before })
}

// lines formats each item on a line of its own, given its number from 1 and itself.
func lines(format string, items []string) (text string) {
	for i, item := range items {
		text += fmt.Sprintf(format+"\n", i+1, item)
	}
	return text
}

// descriptors returns how many a program may open.
func descriptors() int {
	limit := syscall.Rlimit{Cur: 1024}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // it fails only for an unknown resource
	return int(min(limit.Cur, 1<<20))
}
