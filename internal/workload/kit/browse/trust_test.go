package browse

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"testing"
	"testing/synctest"
	"time"
)

func selfSigned(t *testing.T, name string) *x509.Certificate {
	t.Helper()
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{DNSNames: []string{name}, NotAfter: time.Now().Add(time.Hour)}
	raw, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		t.Fatal(err)
	}
	certificate, err := x509.ParseCertificate(raw)
	if err != nil {
		t.Fatal(err)
	}
	return certificate
}

func TestOnlyAGoodCertificateIsRemembered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		good, misnamed, stranger := selfSigned(t, "site"), selfSigned(t, "other"), selfSigned(t, "site")
		config := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: "site"}
		config.RootCAs.AddCert(good)
		config.RootCAs.AddCert(misnamed)
		verifyOnce(config)
		passes := func(c *x509.Certificate) bool {
			return config.VerifyConnection(tls.ConnectionState{PeerCertificates: []*x509.Certificate{c}}) == nil
		}
		for range 2 {
			if a, b, c := passes(good), passes(misnamed), passes(stranger); !a || b || c {
				t.Errorf("passed: the good one %v, the misnamed %v, the stranger %v", a, b, c)
			}
		}
		time.Sleep(2 * time.Hour)
		if passes(good) {
			t.Error("an expired certificate passed")
		}
	})
}
