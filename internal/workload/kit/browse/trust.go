package browse

import (
	"crypto/tls"
	"crypto/x509"
	"sync"
	"time"
)

// verifyOnce has a client check each certificate's chain once, as a browser does, and not at every handshake.
// At every handshake the server must still prove that it holds the certificate's key.
func verifyOnce(config *tls.Config) {
	v := &verifier{roots: config.RootCAs, name: config.ServerName}
	config.InsecureSkipVerify = true
	config.VerifyConnection = v.verify
}

// verifier checks servers' certificates as crypto/tls would.
type verifier struct {
	roots *x509.CertPool
	name  string
	// goodUntil maps each certificate that has passed to the time at which its chain expires.
	goodUntil sync.Map
}

func (v *verifier) verify(state tls.ConnectionState) error {
	leaf := state.PeerCertificates[0] // a client's handshake has already failed if there is none
	if until, known := v.goodUntil.Load(string(leaf.Raw)); known && time.Now().Before(until.(time.Time)) {
		return nil
	}
	options := x509.VerifyOptions{Roots: v.roots, DNSName: v.name, Intermediates: x509.NewCertPool()}
	for _, intermediate := range state.PeerCertificates[1:] {
		options.Intermediates.AddCert(intermediate)
	}
	chains, err := leaf.Verify(options)
	if err != nil {
		return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: err}
	}
	until := leaf.NotAfter
	for _, link := range chains[0] {
		if link.NotAfter.Before(until) {
			until = link.NotAfter
		}
	}
	v.goodUntil.Store(string(leaf.Raw), until)
	return nil
}
