// Package script is an http study in the form that drivers run: checked, with
// every file read, and every text cut into its fixed parts and its variables.
package script

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"math"
	"time"

	"tilemark/internal/driver"
	"tilemark/internal/driver/web"
	"tilemark/internal/record"
	"tilemark/internal/support/textfile"
)

// Script is what the users of an http study do.
type Script struct {
	// Origins holds the servers that they ask. The first is the workload's own.
	Origins []Origin
	// Proxy is nil if they connect directly.
	Proxy    *Proxy
	Protocol web.Protocol

	Pace driver.Pace
	// ErrorBudget is the share of the operations that may fail. It is nil for the usual one.
	ErrorBudget *float64
	Timeout     time.Duration
	// Connections, if not zero, is the most that a rate may have open at once.
	Connections int
	// LargestReply bounds any reply's body, and LargestKept one that must be held in memory.
	LargestReply, LargestKept int64

	// Journey is true if the operations are done in order, and false if they are drawn by weight.
	Journey    bool
	Operations []Operation
	// Setup counts the first operations, which each user does once. They are no part of a journey, and have no weight.
	Setup int
	// SessionPerPass is true if each pass of a journey starts without cookies.
	SessionPerPass bool
	// Captured names the variables that replies set. The first Lasting of them are the setup's.
	Captured []string
	Lasting  int
	// Constants and Randoms hold the variables of those sources.
	Constants []string
	Randoms   []Random
	// Rows holds the columns that are used of the data file. A user keeps its first row if RowPerUser is set.
	Rows       textfile.Rows
	RowPerUser bool
}

// Origin is a server.
type Origin struct {
	// Address is HOST:PORT, and Authority the same as the URL writes it.
	Address, Authority string
	// TLS is nil for plain HTTP.
	TLS *TLS
}

// Proxy is an HTTP proxy. Authorization is the value of the header that it is sent, if any.
type Proxy struct{ Address, Authorization string }

// MeanPause returns the mean time from one operation to the next, once the setup is done.
func (s *Script) MeanPause() time.Duration {
	var sum, weights float64
	for _, op := range s.Operations {
		sum += op.Weight * float64(op.Pause.Mean)
		weights += op.Weight
	}
	if weights == 0 {
		return 0
	}
	return time.Duration(math.Round(sum / weights))
}

// Operation is one request, and what its reply must be.
type Operation struct {
	Name   string
	Weight float64
	Limits []record.Limit

	// Pause is the time until the next operation, which counts as the script's Pace says.
	Pause Pause

	// Origin indexes Script.Origins.
	Origin int
	Method string
	Target Template
	// Host, if not empty, replaces the origin's Authority.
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
	Fields   []Field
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
	// Private is true if it may hold a secret, which no link or redirect takes to another origin.
	Private bool
}

// Field is a value that a reply's JSON must have. Path is its keys and indexes, outermost first.
type Field struct {
	Path  []string
	Value Template
}

// Capture takes a variable from a reply.
type Capture struct {
	// Variable indexes Script.Captured.
	Variable int
	From     ReplyPart
	// Name is that of a header field or a cookie, or is a CSS selector.
	// Without an Attribute, an element gives its text.
	Name, Attribute string
	// JSON is the path's keys and indexes, outermost first.
	JSON []string
	// Regex, if it is set, narrows what was found to its first group, or else to its match.
	Regex string
	Pick  Pick
}

// ReplyPart is where a capture looks.
type ReplyPart uint8

// The parts of a reply.
const (
	InBody ReplyPart = iota
	InJSON
	InHTML
	InHeader
	InCookie
)

// ReadsBody reports whether the part is within the body.
func (p ReplyPart) ReadsBody() bool { return p != InHeader && p != InCookie }

// Pick says which of several matches a capture takes.
type Pick string

// The picks. The empty one is the first.
const (
	First       Pick = "first"
	Last        Pick = "last"
	AnyAtRandom Pick = "random"
)

// Templates returns every text of the operation that can hold a variable.
func (o *Operation) Templates() []*Template {
	all := []*Template{&o.Target, &o.Body}
	for i := range o.Header {
		all = append(all, &o.Header[i].Value)
	}
	for i := range o.Contains {
		all = append(all, &o.Contains[i].Text)
	}
	for i := range o.Fields {
		all = append(all, &o.Fields[i].Value)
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
