package workloadtest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"log/slog"
	"testing"
	"time"

	"tilemark/internal/record"
	"tilemark/internal/workload"
)

// Host is the name in the certificate of a Site.
const Host = "node-1"

// Site returns a site in a temporary folder, which has yet to be given its Listen, and the pool
// that trusts its certificate.
func Site(t testing.TB) (workload.Site, *x509.CertPool) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{DNSNames: []string{Host}, NotAfter: time.Now().AddDate(1, 0, 0)}
	raw, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	if err != nil {
		t.Fatal(err)
	}
	leaf, err := x509.ParseCertificate(raw)
	if err != nil {
		t.Fatal(err)
	}
	trusted := x509.NewCertPool()
	trusted.AddCert(leaf)
	return workload.Site{
		Seed: 1, Profile: record.Quick, Dir: t.TempDir(),
		Certificate: tls.Certificate{Certificate: [][]byte{raw}, PrivateKey: key, Leaf: leaf},
		Log:         slog.New(slog.DiscardHandler),
		Fault:       func(err error) { t.Errorf("the application had a fault: %v", err) },
	}, trusted
}
