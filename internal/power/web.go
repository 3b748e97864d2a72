package power

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"syscall"

	"tilemark/internal/study"
	"tilemark/internal/support/textfile"
)

// webKeys are those of the kinds that speak HTTP.
type webKeys struct {
	URL      string        `study:"url,required"`
	User     string        `study:"user"`
	Password string        `study:"password,secret"`
	Insecure bool          `study:"insecure"`
	CAFile   study.Section `study:"ca_file"`
}

// site is a meter's server. No request goes to any other, nor through a proxy.
type site struct {
	url            url.URL
	user, password string
	insecure       bool
	caFile         string
	client         *http.Client
	limit          textfile.Limit
}

// site checks the keys. A bare host is given the scheme.
func (k webKeys) site(at study.Section, scheme string) site {
	s := site{user: k.User, password: k.Password, insecure: k.Insecure}
	s.caFile, _ = k.CAFile.Path()
	if s.insecure && s.caFile != "" {
		k.CAFile.Faultf(`"insecure" checks no certificate, so "ca_file" would have no effect; remove one of them`)
	}
	if k.Password != "" || strings.Contains(k.URL, "@") {
		scheme = "https" // a password is sent in the clear only where the study says so
	}
	address, ok := parseAddress(k.URL, scheme)
	if !ok || address.Scheme != "http" && address.Scheme != "https" {
		at.Key("url").Faultf("%s must be like %s://meter.example", at.Key("url"), scheme)
		return s
	}
	s.user, s.password = credentials(at, address, s.user, s.password)
	s.url = *address
	return s
}

func parseAddress(text, scheme string) (*url.URL, bool) {
	text = strings.TrimSpace(text)
	if !strings.Contains(text, "://") {
		text = scheme + "://" + text
	}
	address, err := url.Parse(text)
	return address, err == nil && address.Hostname() != ""
}

// credentials returns the user and the password. It removes them from the address, where messages would show them.
func credentials(at study.Section, address *url.URL, user, password string) (string, string) {
	inURL, given := address.User.Password()
	if given && !strings.Contains(at.Key("url").Written(), "://") && !strings.Contains(at.Key("url").Written(), "${") {
		at.Key("url").Faultf(`give the password as "password"`)
	}
	user, password = cmp.Or(user, address.User.Username()), cmp.Or(password, inURL)
	address.User = nil
	if user == "" && password != "" {
		at.Key("user").Faultf(`%s has a password, so it needs the key "user"`, at)
	}
	return user, password
}

// connect returns the site with an HTTP client, and contacts nothing. No reply may be over the limit.
func (s site) connect(limit textfile.Limit) (*site, error) {
	config, err := tlsConfig(s.caFile, s.insecure)
	if err != nil {
		return nil, err
	}
	s.limit = limit
	s.client = &http.Client{
		Transport: &http.Transport{TLSClientConfig: config, TLSHandshakeTimeout: openTimeout},
		CheckRedirect: func(next *http.Request, via []*http.Request) error {
			if next.URL.Scheme != s.url.Scheme || endpoint(next.URL) != endpoint(&s.url) {
				return permanentf(
					`it redirects to %s://%s, which is not followed; if that is the meter, give it as "url"`,
					next.URL.Scheme, next.URL.Host)
			}
			if len(via) > 5 {
				return errors.New("it redirects in a circle")
			}
			return nil
		},
	}
	return &s, nil
}

// endpoint is the same for all ways to write one host and port.
func endpoint(address *url.URL) string {
	port := cmp.Or(address.Port(), map[string]string{"http": "80", "https": "443"}[address.Scheme])
	return net.JoinHostPort(strings.ToLower(address.Hostname()), port)
}

type reply struct {
	status int
	header http.Header
	body   []byte
}

func (r reply) ok() bool { return r.status/100 == 2 }

func (r reply) denied() bool {
	return r.status == http.StatusUnauthorized || r.status == http.StatusForbidden
}

// refusal does not quote the body, in which a server may echo what it was sent.
func (r reply) refusal(what string) error {
	err := fmt.Errorf("%s gave %d %s", what, r.status, http.StatusText(r.status))
	switch r.status {
	case http.StatusUnauthorized:
		return permanentf("the user name or password was refused: %w", err)
	case http.StatusForbidden:
		return permanentf("the user has no permission: %w", err)
	case http.StatusNotFound:
		return permanentError{err}
	}
	return err
}

// basic returns the headers of a request that carries the password.
func (s *site) basic() http.Header {
	request := http.Request{Header: http.Header{}}
	if s.user != "" {
		request.SetBasicAuth(s.user, s.password)
	}
	return request.Header
}

func (s *site) send(ctx context.Context, method string, to url.URL, header http.Header, body []byte) (reply, error) {
	request, err := http.NewRequestWithContext(ctx, method, to.String(), bytes.NewReader(body))
	if err != nil {
		return reply{}, explain(err)
	}
	request.Header = header
	response, err := s.client.Do(request)
	if err != nil {
		return reply{}, explain(err)
	}
	defer response.Body.Close()
	content, err := textfile.ReadAll(response.Body, s.limit)
	if err != nil {
		err = fmt.Errorf("reading the reply from %s: %w", to.Path, err)
	}
	return reply{response.StatusCode, response.Header, content}, err
}

// explain drops the URL from an error, since its query may be secret, and marks the failures that are permanent.
func explain(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	lookup, isLookup := errors.AsType[*net.DNSError](err)
	operation, isOperation := errors.AsType[*net.OpError](err)
	switch {
	case errors.As(err, new(x509.HostnameError)):
		return permanentf(`its certificate was refused (%w); use a name that it is for in "url", `+
			`or set "insecure: true"`, err)
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return permanentf(`its certificate was refused (%w); name its issuer's in "ca_file", `+
			`or set "insecure: true"`, err)
	case isOperation && operation.Op == "remote error" && noCommonCipher.MatchString(err.Error()):
		return permanentf("it shares no version, cipher or key exchange of TLS with tilemark (%w); "+
			"enable RSA or ECDHE with AES on it, or set GODEBUG=tlssha1=1 if it signs only with SHA-1, "+
			"or read it with a command", err)
	case errors.Is(err, http.ErrSchemeMismatch):
		return permanentf(`%w; start "url" with http:// if any password may be sent unencrypted`, err)
	case errors.Is(err, syscall.ECONNREFUSED), isLookup && lookup.IsNotFound:
		return permanentf(`%w; check "url"`, err)
	}
	return err
}
