package http

import (
	"maps"
	"time"

	"tilemark/internal/driver"
	"tilemark/internal/driver/web"
	"tilemark/internal/node"
	"tilemark/internal/study"
	"tilemark/internal/workload/http/script"
)

// Keys are those of the study's "workload" section that say what users do, but for "url".
type Keys struct {
	Origins     map[string]string   `study:"origins"`
	Proxy       string              `study:"proxy"`
	Protocol    web.Protocol        `study:"protocol,oneof=auto|http1|http2"`
	TLS         tlsSettings         `study:"tls"`
	Cycle       *time.Duration      `study:"cycle,max=24h"`
	Think       *pauseSetting       `study:"think"`
	Timeout     time.Duration       `study:"timeout,min=1ms,max=1h"`
	Limit       study.Limits        `study:"limit"`
	ErrorBudget *study.Percent      `study:"error_budget,max=50%"`
	Connections int                 `study:"connections,min=1,max=1000000"`
	MaxReply    *node.Bytes         `study:"max_reply,min=1KiB"`
	Redirects   bool                `study:"redirects"`
	Headers     map[string]string   `study:"headers"`
	Variables   map[string]string   `study:"variables"`
	Data        study.Section       `study:"data"`
	Encoding    string              `study:"encoding"`
	RowPer      string              `study:"row_per,oneof=pass|user"`
	SessionPer  string              `study:"session_per,oneof=pass|user"`
	Setup       []operationSettings `study:"setup"`
	Operations  []operationSettings `study:"operations"`
	Journey     []operationSettings `study:"journey"`
}

// DefaultKeys returns those of a study that gives none.
func DefaultKeys() Keys { return Keys{Protocol: web.Auto, Timeout: 10 * time.Second} }

const (
	defaultLargestReply = 16 * node.MiB
	// Every user can hold this much at once.
	defaultLargestKept = 2 * node.MiB
)

// Configure implements workload.Workload.
func (s *Service) Configure(section study.Section) {
	given := struct {
		URL string `study:"url,required"`
		Keys
	}{Keys: DefaultKeys()}
	section.Decode(&given)
	s.Compile(section, given.URL, given.Keys)
}

// Compile makes the script of a section that has been decoded, and reports its faults.
func (s *Service) Compile(section study.Section, url string, given Keys) {
	s.Script = script.Script{
		Protocol: given.Protocol, Timeout: given.Timeout, Connections: given.Connections,
		RowPerUser: given.RowPer == "user", SessionPerPass: given.SessionPer == "pass",
		ErrorBudget:  (*float64)(given.ErrorBudget),
		LargestReply: int64(defaultLargestReply), LargestKept: int64(defaultLargestKept),
	}
	if given.MaxReply != nil {
		s.LargestReply, s.LargestKept = int64(*given.MaxReply), int64(*given.MaxReply)
	}
	if s.RowPerUser && s.Connections > 0 {
		section.Key("connections").Faultf(`"connections" is for a rate, and "row_per: user" for users; keep one`)
	}
	c := compiler{script: &s.Script, given: given, section: section}
	c.setPace()
	c.addOrigins(url)
	c.common = map[string]headerSetting{"user-agent": {value: "tilemark"}, "accept": {value: "*/*"}}
	maps.Copy(c.common, headersOf(section.Key("headers"), given.Headers))
	c.checkLimits(section.Key("limit"), given.Limit)
	c.operations()
	c.bind(given.Data, section.Key("encoding").Encoding(given.Data))
	if given.RowPer != "" && !given.Data.Exists() {
		section.Key("row_per").Faultf(`there is no "data" file to take rows from`)
	}
	if s.SessionPerPass && (!s.Journey || s.Setup > 0) {
		section.Key("session_per").Faultf(`a session for each pass needs a "journey", and no "setup"`)
	}
}

func (c *compiler) setPace() {
	given := c.given
	c.script.Pace, c.pause = driver.Cycle, script.Pause{Mean: time.Second}
	switch {
	case given.Cycle != nil && given.Think != nil:
		c.section.Key("think").Faultf(`workload has both "cycle" and "think"; keep one`)
	case given.Think != nil:
		c.script.Pace, c.pause = driver.Think, script.Pause(*given.Think)
	case given.Cycle != nil && *given.Cycle == 0:
		c.script.Pace, c.pause = driver.Think, script.Pause{} // back to back
	case given.Cycle != nil:
		c.pause.Mean = *given.Cycle
	}
}

// pauseAfter returns an operation's own pause, or else the workload's.
func (c *compiler) pauseAfter(at study.Section, own *pauseSetting) script.Pause {
	if own == nil {
		return c.pause
	}
	if c.given.Cycle != nil {
		at.Faultf(`%s cannot go with the workload's "cycle"; give the workload a "think" in its place`, at)
	}
	c.script.Pace = driver.Think
	return script.Pause(*own)
}

// pauseSetting is a think time: a duration, a range, or a mean with or without a deviation.
type pauseSetting script.Pause

// DecodeStudy implements study.Decoder.
func (p *pauseSetting) DecodeStudy(s study.Section) {
	const longest = 24 * time.Hour
	var given struct {
		Min       *time.Duration `study:"min"`
		Max       *time.Duration `study:"max"`
		Mean      *time.Duration `study:"mean,min=1us"`
		Deviation *time.Duration `study:"deviation,max=24h"`
	}
	switch low, high, isRange := s.Ends(); {
	case isRange:
		low.Decode(&given.Min)
		high.Decode(&given.Max)
	case s.IsMap():
		s.Decode(&given)
	default:
		s.Decode(&given.Min)
		given.Max = given.Min
	}
	switch ranged, averaged := given.Min != nil && given.Max != nil, given.Mean != nil; {
	case ranged && !averaged && given.Deviation == nil && *given.Min <= *given.Max:
		*p = pauseSetting{Mean: (*given.Min + *given.Max) / 2, Spread: (*given.Max - *given.Min) / 2}
		if p.Spread > 0 {
			p.Distribution = script.Uniform
		}
	case averaged && given.Min == nil && given.Max == nil:
		*p = pauseSetting{Distribution: script.Exponential, Mean: *given.Mean}
		if given.Deviation != nil {
			p.Distribution, p.Spread = script.LogNormal, *given.Deviation
		}
	default:
		s.Faultf("%s must be like 2s, 1s to 3s, {mean: 2s} or {mean: 2s, deviation: 1s}", s)
	}
	if p.Mean > longest {
		s.Faultf("%s must be at most 24h", s)
	}
}
