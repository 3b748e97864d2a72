package http_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"tilemark/internal/driver"
	"tilemark/internal/record"
	"tilemark/internal/workload/workloadtest"
)

func asPEM(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

func TestTLSWithAPrivateAuthorityAndAClientCertificate(t *testing.T) {
	client, trusted := workloadtest.Site(t)
	key, err := x509.MarshalPKCS8PrivateKey(client.Certificate.PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		fmt.Fprint(w, r.Proto, " ", r.TLS.PeerCertificates[0].DNSNames[0], " ", user, ":", password, " ", r.RequestURI)
	}))
	if six, err := net.Listen("tcp", "[::1]:0"); err == nil { // where there is IPv6, it is tested too
		server.Listener.Close()
		server.Listener = six
	}
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.TLS = &tls.Config{ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: trusted, NextProtos: []string{"h2", "http/1.1"}}
	server.StartTLS()
	t.Cleanup(server.Close)
	beside := files{
		"ca.pem":   asPEM("CERTIFICATE", server.Certificate().Raw),
		"cert.pem": asPEM("CERTIFICATE", client.Certificate.Leaf.Raw), "key.pem": asPEM("PRIVATE KEY", key),
	}
	try := func(t *testing.T, keys, want string) record.Step {
		text := fmt.Sprintf("workload: {kind: http, url: 'https://ann:p%%40ss@%s/api?k=1', %s, operations: [{path: 'x?y=2', expect: {contains: '%s'}}]}\n"+
			"load: {rate: 5}\ntiming: {ramp: 0s, warmup: 0s, measure: 1s}", server.Listener.Addr(), keys, want+" node-1 ann:p@ss /api/x?y=2&k=1")
		return run(t, text, beside, driver.Dialer(0))
	}
	const identified = "tls: {ca_file: ca.pem, cert_file: cert.pem, key_file: key.pem}"
	for keys, want := range map[string]string{
		identified: "HTTP/2.0", "protocol: http1, " + identified: "HTTP/1.1",
		"tls: {insecure: true, server_name: wrong, cert_file: cert.pem, key_file: key.pem}": "HTTP/2.0",
	} {
		t.Run(keys, func(t *testing.T) {
			t.Parallel()
			expectClean(t, try(t, keys, want))
		})
	}
	if op := try(t, "protocol: http1, tls: {ca_file: ca.pem}", "").Operations[0]; op.OK > 0 || len(op.Failures) == 0 || op.Failures[0].Class != record.BadTLS {
		t.Errorf("without a certificate: %+v", op)
	}
}
