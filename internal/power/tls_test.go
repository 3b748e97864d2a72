package power

import (
	"bytes"
	"crypto/tls"
	"encoding/pem"
	"path/filepath"
	"strings"
	"testing"
)

func only(version, suite uint16) *tls.Config {
	return &tls.Config{MinVersion: version, MaxVersion: version, CipherSuites: []uint16{suite}}
}

func TestOldBMCsAreReadAndTheirCertificatesChecked(t *testing.T) {
	for name, config := range map[string]*tls.Config{
		"RSA key exchange": only(tls.VersionTLS12, tls.TLS_RSA_WITH_AES_128_GCM_SHA256),
		"CBC with SHA-256": only(tls.VersionTLS12, tls.TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA256),
		"TLS 1.1":          only(tls.VersionTLS11, tls.TLS_RSA_WITH_AES_256_CBC_SHA),
		"TLS 1.0 and 3DES": only(tls.VersionTLS10, tls.TLS_RSA_WITH_3DES_EDE_CBC_SHA),
	} {
		t.Run(name, func(t *testing.T) {
			bmc := newBMCWith(t, server("400"), config)
			checked := strings.Replace(bmc.meter(), "insecure: true,", "", 1)
			refused(t, checked, "certificate was refused")
			if _, logins := bmc.count(); logins != 0 {
				t.Error("the password went to a BMC whose certificate was refused")
			}
			ca := filepath.Join(t.TempDir(), "ca.pem")
			write(t, ca, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: bmc.Certificate().Raw})))
			open(t, checked+", ca_file: "+ca).reads(400)
			refused(
				t,
				strings.Replace(checked, "127.0.0.1", "localhost", 1)+", ca_file: "+ca,
				"use a name that it is for",
			)
		})
	}
}

func TestANewBMCGetsNoOldTLS(t *testing.T) {
	config := &tls.Config{MinVersion: tls.VersionTLS10, VerifyConnection: func(state tls.ConnectionState) error {
		if state.Version != tls.VersionTLS13 {
			t.Errorf("they agreed on %s", tls.VersionName(state.Version))
		}
		return nil
	}}
	open(t, newBMCWith(t, server("400"), config).meter()).reads(400)
}

func TestNoPasswordIsSentUnderRC4(t *testing.T) {
	bmc := newBMCWith(t, server("400"), only(tls.VersionTLS12, tls.TLS_RSA_WITH_RC4_128_SHA))
	refused(t, bmc.meter(), "enable RSA or ECDHE with AES")
}

func TestACertificateWithANegativeSerialNumberIsRead(t *testing.T) {
	usual := newBMC(t, nil)
	der := bytes.Clone(usual.Certificate().Raw)
	// Go makes no such certificate, so this sets the sign of another's number, which also breaks its signature.
	at := bytes.Index(der, usual.Certificate().SerialNumber.Bytes())
	if der[at-1] == 0 {
		at--
	}
	der[at] |= 0x80
	negative := tls.Certificate{Certificate: [][]byte{der}, PrivateKey: usual.TLS.Certificates[0].PrivateKey}
	bmc := newBMCWith(t, server("400"), &tls.Config{Certificates: []tls.Certificate{negative}})
	if bmc.Certificate().SerialNumber.Sign() >= 0 {
		t.Fatal("the serial number is not negative")
	}
	open(t, bmc.meter()).reads(400)
	refused(t, strings.Replace(bmc.meter(), "insecure: true,", "", 1), "certificate was refused")
}
