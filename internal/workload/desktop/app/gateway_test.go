package app

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"path/filepath"
	"testing"

	"tilemark/internal/agent"
	"tilemark/internal/node"
	"tilemark/internal/workload"
	"tilemark/internal/workload/desktop/wire"
)

func TestADisplayIsReachedOnlyByItsRun(t *testing.T) {
	must := func(err error) {
		if t.Helper(); err != nil {
			t.Fatal(err)
		}
	}
	certificates, trusted := map[node.RunID]tls.Certificate{}, x509.NewCertPool()
	for _, run := range []node.RunID{"own", "other"} {
		authority, err := agent.NewAuthority(run)
		must(err)
		identity, err := authority.Identity("desktop-1")
		must(err)
		certificates[run], err = tls.X509KeyPair(identity.Certificate, identity.Key)
		if must(err); run == "own" {
			trusted.AppendCertsFromPEM(identity.Authority)
		}
	}
	display, err := net.Listen("unix", filepath.Join(t.TempDir(), "s"))
	must(err)
	defer display.Close()
	go func() {
		for conn, err := display.Accept(); err == nil; conn, err = display.Accept() {
			_, _ = io.WriteString(conn, "RFB")
			conn.Close()
		}
	}()
	g, err := openGateway(workload.Site{Certificate: certificates["own"], Trusted: trusted, Listen: func(workload.Service) (net.Listener, error) {
		return net.Listen("tcp", "127.0.0.1:0")
	}}, display.Addr().String())
	must(err)
	defer g.close()
	for run, want := range map[node.RunID]string{"own": "RFB", "other": "", "none": ""} {
		conn, err := tls.Dial("tcp", g.listener.Addr().String(), &tls.Config{RootCAs: trusted, ServerName: "desktop-1",
			GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return new(certificates[run]), nil }})
		must(err)
		if heard, _ := io.ReadAll(conn); string(heard) != want {
			t.Errorf("with the certificate %q, the display said %q", run, heard)
		}
		conn.Close()
	}
	if own := wire.Password("secret", "desktop-1"); own == wire.Password("secret", "desktop-2") || own == wire.Password("another", "desktop-1") {
		t.Error("two displays have one password")
	}
}
