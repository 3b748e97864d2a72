package http

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/andybalholm/cascadia"
	"golang.org/x/net/http/httpguts"

	"tilemark/internal/study"
	"tilemark/internal/workload/http/script"
)

type captureSettings struct {
	JSON      string      `study:"json"`
	Header    string      `study:"header"`
	Cookie    string      `study:"cookie"`
	CSS       string      `study:"css"`
	Attribute string      `study:"attribute"`
	Regex     string      `study:"regex"`
	Pick      script.Pick `study:"pick,oneof=first|last|random"`
}

// noteCaptured gives the script the names that some operations capture.
func (c *compiler) noteCaptured(operations []operationSettings) {
	for _, op := range operations {
		for _, name := range slices.Sorted(maps.Keys(op.Capture)) {
			if indexOfName(c.script.Captured, name) < 0 {
				c.script.Captured = append(c.script.Captured, name)
			}
		}
	}
}

func (c *compiler) captures(section study.Section, given map[string]captureSettings) (captures []script.Capture) {
	for _, name := range slices.Sorted(maps.Keys(given)) {
		capture := captureOf(section.Key(name), given[name])
		capture.Variable = indexOfName(c.script.Captured, name)
		captures = append(captures, capture)
	}
	return captures
}

func captureOf(at study.Section, given captureSettings) script.Capture {
	capture := script.Capture{Attribute: strings.ToLower(given.Attribute), Regex: given.Regex, Pick: given.Pick}
	places := slices.DeleteFunc([]string{given.JSON, given.Header, given.Cookie, given.CSS}, func(place string) bool {
		return place == ""
	})
	switch {
	case len(places) > 1 || len(places) == 0 && given.Regex == "":
		at.Faultf("%s needs one of {json: PATH}, {css: SELECTOR}, {regex: PATTERN}, {header: NAME} and {cookie: NAME}",
			at)
	case given.JSON != "":
		var ok bool
		capture.From = script.InJSON
		if capture.JSON, ok = parseJSONPath(given.JSON); !ok {
			at.Key("json").Faultf("%s must be a path of keys and indexes, such as $.items[0].id", at.Key("json"))
		}
	case given.Header != "":
		capture.From, capture.Name = script.InHeader, strings.ToLower(given.Header)
		if !httpguts.ValidHeaderFieldName(given.Header) {
			at.Key("header").Faultf("%q cannot be the name of a header", given.Header)
		}
	case given.Cookie != "":
		capture.From, capture.Name = script.InCookie, given.Cookie
	case given.CSS != "":
		capture.From, capture.Name = script.InHTML, given.CSS
		if _, err := cascadia.ParseGroup(given.CSS); err != nil {
			at.Key("css").Faultf("%s is no CSS selector: %v", at.Key("css"), err)
		}
	}
	if _, err := regexp.Compile(given.Regex); err != nil {
		at.Key("regex").Faultf("%s is no regular expression in RE2's syntax: %v", at.Key("regex"), err)
	}
	if given.Attribute != "" && given.CSS == "" {
		at.Key("attribute").Faultf(`"attribute" needs "css" beside it, to find the element`)
	}
	if given.Pick != "" && given.CSS == "" && given.Regex == "" {
		at.Key("pick").Faultf(`"pick" chooses among the matches of "css" or "regex"; remove it`)
	}
	return capture
}

var jsonStep = regexp.MustCompile(`^(?:\.([^.\[\]*?]+)|\.?\[(\d+)\]|\.?\["([^"]*)"\]|\.?\['([^']*)'\])`)

// parseJSONPath reads $.items[0].id, items.0.id and $["odd.key"].
func parseJSONPath(path string) (steps []string, ok bool) {
	path, rooted := strings.CutPrefix(strings.TrimSpace(path), "$")
	if !rooted && !strings.HasPrefix(path, ".") {
		path = "." + path
	}
	for path != "" {
		match := jsonStep.FindStringSubmatch(path)
		if match == nil {
			return nil, false
		}
		steps = append(steps, strings.Join(match[1:], ""))
		path = path[len(match[0]):]
	}
	return steps, true
}
