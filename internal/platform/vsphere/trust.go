package vsphere

import (
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/vmware/govmomi/vim25/soap"

	"tilemark/internal/support/textfile"
)

// trustAuthorities replaces the system's authorities with those in a list of PEM files, unless it is empty.
func trustAuthorities(client *soap.Client, paths string) error {
	if paths == "" {
		return nil
	}
	pool := x509.NewCertPool()
	for _, path := range filepath.SplitList(paths) {
		pem, err := textfile.ReadFile(path, textfile.Credentials)
		if err != nil {
			return err
		}
		if !pool.AppendCertsFromPEM(textfile.DecodePEM(pem)) {
			return fmt.Errorf("%s holds no certificate in PEM form", path)
		}
	}
	client.DefaultTransport().TLSClientConfig.RootCAs = pool
	return nil
}

// trustThumbprints reads a list of files whose lines hold a host and its thumbprint. As in govc, one may be absent.
func trustThumbprints(client *soap.Client, paths string) error {
	for _, path := range filepath.SplitList(paths) {
		data, err := textfile.ReadFile(path, textfile.Credentials)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return err
		}
		text, err := textfile.Decode(data)
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		for line := range strings.Lines(text) {
			if fields := strings.Fields(line); len(fields) == 2 {
				client.SetThumbprint(fields[0], fields[1])
			}
		}
	}
	return nil
}
