package agent

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"time"

	"tilemark/internal/node"
)

// Authority signs the certificates of one run. Its key never leaves the controller's memory.
type Authority struct {
	run        node.RunID
	root       tls.Certificate
	controller tls.Certificate
}

// NewAuthority makes the keys of a run.
func NewAuthority(run node.RunID) (*Authority, error) {
	a := &Authority{run: run}
	var err error
	a.root, err = issue(nil, &x509.Certificate{
		Subject: pkix.Name{CommonName: "tilemark run " + string(run)},
		IsCA:    true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign,
	})
	if err != nil {
		return nil, err
	}
	a.controller, err = issue(&a.root, leaf("controller", x509.ExtKeyUsageClientAuth))
	return a, err
}

// Identity returns a node's identity. Its certificate can serve, but cannot command another agent.
func (a *Authority) Identity(name node.Name) (node.Identity, error) {
	certificate, err := issue(&a.root, leaf(string(name), x509.ExtKeyUsageServerAuth))
	if err != nil {
		return node.Identity{}, err
	}
	key, err := x509.MarshalPKCS8PrivateKey(certificate.PrivateKey)
	return node.Identity{
		Run: a.run, Node: name,
		Authority:   pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: a.root.Leaf.Raw}),
		Certificate: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Leaf.Raw}),
		Key:         pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}),
	}, err
}

// Keys makes the identity of a server that is no agent, under an authority of its own, and the TLS settings of its
// only client.
func Keys(run node.RunID, name node.Name) (node.Identity, *tls.Config, error) {
	a, err := NewAuthority(run)
	if err != nil {
		return node.Identity{}, nil, err
	}
	identity, err := a.Identity(name)
	return identity, a.clientTLS(name), err
}

// clientTLS returns the controller's TLS settings for one node, which it knows by name and not by address.
func (a *Authority) clientTLS(name node.Name) *tls.Config {
	roots := x509.NewCertPool()
	roots.AddCert(a.root.Leaf)
	return &tls.Config{
		RootCAs:      roots,
		ServerName:   string(name),
		Certificates: []tls.Certificate{a.controller},
		MinVersion:   tls.VersionTLS13,
	}
}

func leaf(name string, use x509.ExtKeyUsage) *x509.Certificate {
	return &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, DNSNames: []string{name, string(node.Site)},
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{use},
	}
}

// issue makes a key and its certificate, signed by the parent or else by itself.
func issue(parent *tls.Certificate, template *x509.Certificate) (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	if parent == nil {
		parent = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	// A new guest's clock can be anywhere. The keys end with the run, not with these dates.
	template.NotBefore, template.NotAfter = time.Unix(0, 0), time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)
	raw, err := x509.CreateCertificate(rand.Reader, template, parent.Leaf, &key.PublicKey, parent.PrivateKey)
	if err != nil {
		return tls.Certificate{}, err
	}
	parsed, err := x509.ParseCertificate(raw)
	return tls.Certificate{Certificate: [][]byte{raw}, PrivateKey: key, Leaf: parsed}, err
}
