package power

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"tilemark/internal/support/textfile"
)

// noCommonCipher is in the alerts of a server that can use nothing that was offered.
var noCommonCipher = regexp.MustCompile(`handshake failure|protocol version|insufficient security`)

// tlsConfig also offers what only old BMCs and PDUs need: TLS 1.0 and 1.1, RSA key exchange, CBC and 3DES.
// Both sides sign what was offered, so a newer server still agrees on the best that it has.
func tlsConfig(caFile string, insecure bool) (*tls.Config, error) {
	config := &tls.Config{
		InsecureSkipVerify: insecure,
		MinVersion:         tls.VersionTLS10,
		// Post-quantum keys make a greeting of several packets, on which some old servers hang.
		CurvePreferences: []tls.CurveID{tls.X25519, tls.CurveP256, tls.CurveP384, tls.CurveP521},
	}
	for _, suite := range slices.Concat(tls.CipherSuites(), tls.InsecureCipherSuites()) {
		// RC4 gives away a password that is sent again and again.
		if !strings.Contains(suite.Name, "RC4") {
			config.CipherSuites = append(config.CipherSuites, suite.ID)
		}
	}
	if caFile == "" {
		return config, nil
	}
	pem, err := textfile.ReadFile(caFile, 4*textfile.MiB)
	if err != nil {
		return nil, err
	}
	config.RootCAs = x509.NewCertPool()
	if !config.RootCAs.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s holds no certificate in PEM form", caFile)
	}
	return config, nil
}
