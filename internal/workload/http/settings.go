package http

import (
	"cmp"
	"encoding/base64"
	"maps"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/idna"

	"tilemark/internal/driver"
	"tilemark/internal/driver/web"
	"tilemark/internal/node"
	"tilemark/internal/study"
	"tilemark/internal/workload/http/script"
)

// settings is the study's "workload" section.
type settings struct {
	URL         string              `study:"url,required"`
	Protocol    web.Protocol        `study:"protocol,oneof=auto|http1|http2"`
	TLS         tlsSettings         `study:"tls"`
	Cycle       *time.Duration      `study:"cycle,max=24h"`
	Think       *time.Duration      `study:"think,max=24h"`
	Timeout     time.Duration       `study:"timeout,min=1ms,max=1h"`
	Connections int                 `study:"connections,min=1,max=1000000"`
	MaxReply    *node.Bytes         `study:"max_reply,min=1KiB"`
	Redirects   bool                `study:"redirects"`
	Headers     map[string]string   `study:"headers"`
	Data        study.Section       `study:"data"`
	Encoding    string              `study:"encoding"`
	RowPer      string              `study:"row_per,oneof=pass|user"`
	Operations  []operationSettings `study:"operations"`
	Journey     []operationSettings `study:"journey"`
}

type tlsSettings struct {
	CA         study.Section `study:"ca_file"`
	Cert       study.Section `study:"cert_file"`
	Key        study.Section `study:"key_file"`
	ServerName string        `study:"server_name"`
	Insecure   bool          `study:"insecure"`
}

const (
	defaultLargestReply = 16 * node.MiB
	// Every user can hold this much at once.
	defaultLargestKept = 2 * node.MiB
)

// Configure implements workload.Workload.
func (s *service) Configure(section study.Section) {
	given := settings{Protocol: web.Auto, Timeout: 10 * time.Second}
	section.Decode(&given)
	s.Script = script.Script{
		Protocol: given.Protocol, Timeout: given.Timeout, Connections: given.Connections,
		RowPerUser:   given.RowPer == "user",
		LargestReply: int64(defaultLargestReply), LargestKept: int64(defaultLargestKept),
	}
	if given.MaxReply != nil {
		s.LargestReply, s.LargestKept = int64(*given.MaxReply), int64(*given.MaxReply)
	}
	if s.RowPerUser && s.Connections > 0 {
		section.Key("connections").Faultf(`"connections" is for a rate, and "row_per: user" for users; keep one`)
	}
	s.setPace(section, given)
	base := s.setOrigin(section, given)
	common := map[string]headerSetting{
		"user-agent": {value: "tilemark"},
		"accept":     {value: "*/*"},
	}
	if base.User != nil {
		password, _ := base.User.Password()
		credentials := base64.StdEncoding.EncodeToString([]byte(base.User.Username() + ":" + password))
		common["authorization"] = headerSetting{value: "Basic " + credentials}
	}
	maps.Copy(common, headersOf(section.Key("headers"), given.Headers))
	c := compiler{script: &s.Script, base: base, common: common, redirects: given.Redirects}
	c.operations(section, given)
	c.bind(given.Data, section.Key("encoding").Encoding(given.Data))
	if given.RowPer != "" && !given.Data.Exists() {
		section.Key("row_per").Faultf(`there is no "data" file to take rows from`)
	}
}

func (s *service) setPace(section study.Section, given settings) {
	s.Pace, s.Wait = driver.Cycle, time.Second
	switch {
	case given.Cycle != nil && given.Think != nil:
		section.Key("think").Faultf(`workload has both "cycle" and "think"; keep one`)
	case given.Think != nil:
		s.Pace, s.Wait = driver.Think, *given.Think
	case given.Cycle != nil && *given.Cycle == 0:
		s.Pace, s.Wait = driver.Think, 0 // back to back
	case given.Cycle != nil:
		s.Wait = *given.Cycle
	}
}

// setOrigin returns the URL, to whose path the operations' paths are added.
func (s *service) setOrigin(section study.Section, given settings) *url.URL {
	at := section.Key("url")
	base, err := url.Parse(strings.TrimSpace(given.URL))
	if err != nil || base.Scheme != "http" && base.Scheme != "https" || base.Hostname() == "" {
		// The text is not quoted, since a password in it could not be found and hidden.
		at.Faultf("workload.url must look like http://127.0.0.1:8080 or https://shop.example/api")
		return new(url.URL)
	}
	port := cmp.Or(base.Port(), map[string]string{"http": "80", "https": "443"}[base.Scheme])
	host := base.Hostname()
	if ascii, err := idna.ToASCII(host); err == nil && ascii != host {
		host, base.Host = ascii, strings.Replace(base.Host, host, ascii, 1)
	}
	if n, err := strconv.Atoi(port); err != nil || n < 1 || n > 65535 {
		at.Faultf("the port of workload.url must be from 1 to 65535")
	} else if strings.Contains(host, ":") && !strings.HasPrefix(base.Host, "[") {
		at.Faultf("an IPv6 address in workload.url needs brackets, as in http://[::1]:8080")
	}
	s.Address, s.Authority = net.JoinHostPort(host, port), base.Host
	if base.Scheme == "https" {
		s.setTLS(section.Key("tls"), given.TLS, host)
	} else if tls := section.Key("tls"); tls.Exists() {
		tls.Faultf("workload.tls needs a url that starts with https://")
	}
	return base
}

func (s *service) setTLS(section study.Section, given tlsSettings, host string) {
	s.TLS = &script.TLS{
		ServerName: cmp.Or(given.ServerName, host), Insecure: given.Insecure,
		CA: readPEM(given.CA), Certificate: readPEM(given.Cert), Key: readPEM(given.Key),
	}
	if !given.Key.Exists() {
		s.TLS.Key = s.TLS.Certificate // one file may hold both
	} else if !given.Cert.Exists() {
		given.Key.Faultf(`workload.tls.key_file needs "cert_file" beside it`)
	}
	if _, err := s.TLS.Config(s.Protocol); err != nil && (s.TLS.Key != nil || s.TLS.Certificate == nil) {
		section.Faultf("workload.tls cannot be used: %v", err)
	}
}
