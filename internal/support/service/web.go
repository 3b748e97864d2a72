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

	"tilemark/internal/node"
	"tilemark/internal/support/child"
	"tilemark/internal/support/port"
)

// WebServer is a kind of proxy that ends TLS, caches what may be cached, and spreads requests among
// application servers.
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

// StartWeb starts a web server in front of the application servers at the given addresses.
// Their number can later grow up to most.
func StartWeb(
	ctx context.Context, kind WebServer, home Home, certificate tls.Certificate, upstreams []string, most int,
) (*Web, error) {
	statusPort, err := port.Reserve()
	s, openErr := open(home, kind.Program)
	if err := cmp.Or(err, openErr); err != nil {
		return nil, err
	}
	w := &Web{Service: s, kind: kind, statusPort: statusPort, upstreams: upstreams, most: most}
	s.statistics = statusPage(statusPort, kind.status)
	_, err = s.setUp(
		func() error { return s.detectVersion(ctx, kind.Program, kind.version) },
		func() error { return s.writeCertificate(certificate) },
		func() error { return w.Restart(ctx, 0) })
	return w, err
}

// certificateFile holds both the certificate and its key.
const certificateFile = "certificate.pem"

func (s *Service) writeCertificate(certificate tls.Certificate) error {
	key, err := x509.MarshalPKCS8PrivateKey(certificate.PrivateKey)
	if err != nil {
		return err
	}
	keyPEM := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})
	certificatePEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]})
	return s.writePrivate(certificateFile, append(keyPEM, certificatePEM...))
}

// Restart sizes the server for the given users, and restarts it with an empty cache.
// Otherwise one step's pictures would be served in place of the next one's.
func (w *Web) Restart(ctx context.Context, users int) (err error) {
	w.Stop()
	w.users = users
	if err := cmp.Or(os.RemoveAll(w.path("cache")), w.mkdir("cache"), w.kind.configure(w)); err != nil {
		return err
	}
	w.process, err = w.start(ctx, launch{program: w.kind.Program, args: w.kind.args(w.home.Dir), ready: w.kind.ready})
	return err
}

// Rewire sends new requests to other application servers. Requests under way are not disturbed.
func (w *Web) Rewire(ctx context.Context, upstreams []string) error {
	w.upstreams = upstreams
	loads := func() int { return bytes.Count(w.process.Output(), []byte(w.kind.ready)) }
	before := loads()
	if err := cmp.Or(w.kind.configure(w), w.process.Signal(w.kind.reload)); err != nil {
		return err
	}
	ctx, cancel := child.Within(ctx, programTimeout)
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

// descriptors returns how many files a program may open.
func descriptors() int {
	limit := syscall.Rlimit{Cur: 1024}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // it fails only for an unknown resource
	return int(min(limit.Cur, 1<<20))
}
