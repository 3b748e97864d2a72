// Package script is an http study in the form that drivers run: checked, with
// every file read, and every text cut into its fixed parts and its variables.
package script

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"time"

	"tilemark/internal/driver"
	"tilemark/internal/driver/web"
	"tilemark/internal/record"
	"tilemark/internal/support/textfile"
)

// Script is what the users of an http study do.
type Script struct {
	// Address is HOST:PORT, and Authority the same as the URL writes it.
	Address, Authority string
	// TLS is nil for plain HTTP.
	TLS      *TLS
	Protocol web.Protocol

	Pace    driver.Pace
	Wait    time.Duration
	Timeout time.Duration
	// Connections, if not zero, is the most that a rate may have open at once.
	Connections int
	// LargestReply bounds any reply's body, and LargestKept one that must be held in memory.
	LargestReply, LargestKept int64

	// Journey is true if the operations are done in order, and false if they are drawn by weight.
	Journey    bool
	Operations []Operation
	// Captured names the variables that replies set.
	Captured []string
	// Rows holds the columns that are used of the data file. A user keeps its first row if RowPerUser is set.
	Rows       textfile.Rows
	RowPerUser bool
}

// Operation is one request, and what its reply must be.
type Operation struct {
	Name   string
	Weight float64
	Limits []record.Limit

	Method string
	Target Template
	// Host, if not empty, replaces the script's Authority.
	Host   string
	Header []Header
	Body   Template
	// Charset is what the body is converted to once its variables are filled in.
	Charset Charset
	// Redirects is true if redirects are followed.
	Redirects bool

	// Statuses is empty for any from 200 to 299.
	Statuses []int
	Contains []Sought
	Captures []Capture
}

// Sought is a text that a reply must hold. Shown is what a failure calls it.
type Sought struct {
	Text  Template
	Shown string
}

// Header is a field of a request. Its name is in lower case.
type Header struct {
	Name  string
	Value Template
}

// Capture takes a variable from a reply's header field or, if that is empty, from its JSON.
type Capture struct {
	// Variable indexes Script.Captured.
	Variable int
	Header   string
	// JSON is the path's keys and indexes, outermost first.
	JSON []string
}

// Templates returns every text of the operation that can hold a variable.
func (o *Operation) Templates() []*Template {
	all := []*Template{&o.Target, &o.Body}
	for i := range o.Header {
		all = append(all, &o.Header[i].Value)
	}
	for i := range o.Contains {
		all = append(all, &o.Contains[i].Text)
	}
	return all
}

// Needs returns the captured variables that the operation uses.
func (o *Operation) Needs() (variables []int) {
	for _, t := range o.Templates() {
		for _, part := range *t {
			if part.Source == Captured {
				variables = append(variables, part.Index)
			}
		}
	}
	return variables
}

// Capturer returns the first operation that captures a variable, or -1.
func (s *Script) Capturer(variable int) int {
	for i, op := range s.Operations {
		for _, c := range op.Captures {
			if c.Variable == variable {
				return i
			}
		}
	}
	return -1
}

// TLS is how a server is verified and a client identified. CA, Certificate and Key are PEM.
type TLS struct {
	ServerName           string
	Insecure             bool
	CA, Certificate, Key []byte
}

// Config returns the settings for a protocol. Without a CA, the system's authorities are trusted.
func (t *TLS) Config(protocol web.Protocol) (*tls.Config, error) {
	config := &tls.Config{ServerName: t.ServerName, InsecureSkipVerify: t.Insecure, NextProtos: protocol.Offers()}
	if t.CA != nil {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(t.CA) {
			return nil, errors.New("tls.ca_file holds no certificate in PEM form")
		}
	}
	if t.Certificate != nil {
		pair, err := tls.X509KeyPair(t.Certificate, t.Key)
		if err != nil {
			return nil, err
		}
		// The study's certificate is sent even if the server hints at other authorities.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
	}
	return config, nil
}
