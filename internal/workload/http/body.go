package http

import (
	"bytes"
	"errors"
	"regexp"
	"slices"
	"strings"

	"tilemark/internal/study"
	"tilemark/internal/support/textfile"
	"tilemark/internal/workload/http/script"
)

// body returns the request's body, and gives JSON its media type if the study names none.
func (c *compiler) body(
	at study.Section, given operationSettings, headers map[string]headerSetting,
) (script.Template, script.Charset) {
	keys := slices.DeleteFunc([]string{"body", "body_file", "form", "multipart"}, func(key string) bool {
		return !at.Key(key).Exists()
	})
	if len(keys) > 1 {
		at.Key(keys[1]).Faultf("%s has both %q and %q; keep one", at, keys[0], keys[1])
	}
	if given.Form != nil || given.Multipart != nil {
		return c.fields(at, given, headers), script.AsWritten
	}
	body, place := []byte(given.Body), at.Key("body")
	if given.BodyFile.Exists() {
		body, _ = readFile(given.BodyFile)
		place = given.BodyFile
	}
	mediaType, typed := headers["content-type"]
	text, err := at.Key("encoding").Encoding(given.BodyFile).Decode(body)
	start := strings.TrimSpace(text)
	if err != nil && !errors.Is(err, textfile.ErrBinary) {
		start = string(bytes.TrimSpace(body))
	}
	if !typed && (strings.HasPrefix(start, "{") || strings.HasPrefix(start, "[")) {
		mediaType = headerSetting{value: "application/json"}
		headers["content-type"] = mediaType
	}
	switch converted := !given.Verbatim && strings.Contains(strings.ToLower(mediaType.value), "json"); {
	case converted && err == nil:
		body = []byte(text) // JSON is UTF-8 without a mark, however an editor saved it
	case converted && !errors.Is(err, textfile.ErrBinary):
		place.Faultf("%s: %v", place, err)
	case given.Encoding != "":
		at.Key("encoding").Faultf("only JSON is converted to UTF-8, and this body is sent as it is; remove %s",
			at.Key("encoding"))
	}
	if given.Verbatim {
		return script.Fixed(body), script.AsWritten
	}
	return c.bodyTemplate(place, body, mediaType.value)
}

// wideVariable is a {{name}} in UTF-16 of either byte order.
var wideVariable = regexp.MustCompile(`\{\x00\{\x00([\w $.-]\x00)+\}\x00\}`)

// bodyTemplate finds the variables of a body that is sent in the encoding in which it was saved.
func (c *compiler) bodyTemplate(at study.Section, body []byte, mediaType string) (script.Template, script.Charset) {
	if text, charset := script.DecodeWide(body); charset != script.AsWritten {
		if t := script.ParseBody(text, mediaType); !t.IsFixed() {
			return c.noteVariables(at, t), charset
		}
		return script.Fixed(body), script.AsWritten
	}
	if wideVariable.Match(body) {
		at.Faultf(`%s has variables in UTF-16 without a byte-order mark; save it as UTF-8, or set "verbatim: true"`, at)
	}
	return c.noteVariables(at, script.ParseBody(body, mediaType)), script.AsWritten
}
