package study

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
)

var (
	// credentialKey matches the study's own keys that hold a credential.
	credentialKey = regexp.MustCompile(`(?i)^((proxy-)?authorization|cookie|x-api-key|password)$`)

	// The next three are matched against a name in lower case, with "_" between its words.
	credentialPart = regexp.MustCompile(`authoriz|authoris|authentic|cookie|token|secret|passw|pass_?(phrase|code)|` +
		`sess(ion|id)|credential|signature|jwt|bearer|assertion|saml|[cx]srf|hmac|pwd|` +
		`(api|app|access|auth|private|subscription|licen[cs]e|master|signing)key|(auth|access|security)_?code|` +
		`code_verifier|card_?number|connection_?string`)
	credentialWord = regexp.MustCompile(`auth\d*(_|$)|` +
		`(^|_)(keys?|pass|pw|psk|pin|[th]?otp|sig|sid|cv[vc]|creds?)\d*(_|$)`)
	// aboutCredential matches names that only sound like a credential, or that describe one.
	aboutCredential = regexp.MustCompile(`_(type|count|length|ttl|timeout)$|^max_.*tokens$|` +
		`(^|_)(idempotency|sort|partition|public)_key$`)

	wordStart = regexp.MustCompile(`([a-z\d])([A-Z])|([A-Z])([A-Z][a-z])`)
	word      = regexp.MustCompile(`[\pL\d]+`)
)

// MarksCredential reports whether the name of a header, a field or a variable says that its value is a credential.
func MarksCredential(name string) bool {
	if decoded, err := url.QueryUnescape(name); err == nil {
		name = decoded
	}
	// The name is tried with and without breaks at its capitals, for both "apiKey" and "PassWord".
	plain, parted := snakeCase(name), snakeCase(wordStart.ReplaceAllString(name, "${1}${3}_${2}${4}"))
	if aboutCredential.MatchString(parted) {
		return false
	}
	return credentialPart.MatchString(plain) || credentialPart.MatchString(parted) || credentialWord.MatchString(parted)
}

func snakeCase(name string) string {
	return strings.ToLower(strings.Join(word.FindAllString(name, -1), "_"))
}

// place is the keys that lead to a value, in lower case, with a variant's dotted keys taken apart and no indexes.
type place []string

func placeOf(keys []string) place {
	return slices.DeleteFunc(splitKey(strings.ToLower(strings.Join(keys, "."))), digitsOnly.MatchString)
}

// is reports whether the last key is one of the names.
func (p place) is(names ...string) bool { return len(p) > 0 && slices.Contains(names, p[len(p)-1]) }

// valueMaps are the keys under which the user names values that are sent to a service, or given to a program.
var valueMaps = []string{"headers", "form", "multipart", "variables", "env"}

func isValueMap(key string) bool { return slices.Contains(valueMaps, strings.ToLower(key)) }

// isNamedValue reports whether the place is in such a map, or is a value that a reply's JSON must have.
func (p place) isNamedValue() bool {
	expect := slices.Index(p, "expect")
	return slices.ContainsFunc(p, isValueMap) || expect >= 0 && slices.Contains(p[expect:], "json")
}

func (p place) isCommand() bool { return p.is("before", "after", "command", "args", "load", "audit") }

func (p place) namesOperation() bool {
	return p.is("name") && p[:len(p)-1].is("operations", "journey", "setup")
}

// isCredential reports whether these keys lead to a secret, whatever kind decodes them.
func isCredential(keys []string) bool {
	keys = splitKey(strings.Join(keys, "."))
	if credentialKey.MatchString(keys[len(keys)-1]) {
		// A capture has only a cookie's name.
		return len(keys) < 3 || !strings.EqualFold(keys[len(keys)-3], "capture")
	}
	// A header's name may have dots of its own.
	i := slices.IndexFunc(keys, isValueMap)
	return i >= 0 && MarksCredential(strings.Join(keys[i+1:], "."))
}

// span is a part of a text.
type span struct{ start, end int }

// credentialsIn finds the credentials within a value that is not one as a whole. They are in order, and apart.
func credentialsIn(keys []string, text string) []span {
	spans := urlPasswords(text)
	switch at := placeOf(keys); {
	case at.isCommand():
		spans = append(spans, credentialFields(text, commandEnds)...)
	case at.isNamedValue() || at.is("body", "contains"):
		spans = append(spans, credentialFields(text, bodyEnds(text))...)
	case at.is("url", "path", "proxy") || strings.Contains(text, "://"),
		at.namesOperation() && strings.ContainsAny(text, "/?"):
		spans = append(spans, credentialFields(text, urlEnds)...)
	}
	return merged(spans)
}

// MaskCredentials returns a URL, a header's value or a body with each field that holds a credential masked.
func MaskCredentials(text string, mask func(value string) string) string {
	return replaceSpans(text, merged(append(urlPasswords(text), credentialFields(text, bodyEnds(text))...)), mask)
}

func merged(spans []span) (apart []span) {
	slices.SortFunc(spans, func(a, b span) int { return a.start - b.start })
	for _, s := range spans {
		if last := len(apart) - 1; last >= 0 && s.start <= apart[last].end {
			apart[last].end = max(apart[last].end, s.end)
		} else if s.end > s.start {
			apart = append(apart, s)
		}
	}
	return apart
}

// replaceSpans returns a text with each of the spans replaced.
func replaceSpans(text string, spans []span, replace func(string) string) string {
	var out strings.Builder
	done := 0
	for _, s := range spans {
		out.WriteString(text[done:s.start])
		out.WriteString(replace(text[s.start:s.end]))
		done = s.end
	}
	return out.String() + text[done:]
}

var (
	// A password may hold "@" or "/", though it should not; digits and then "/" are a port.
	userInfo = regexp.MustCompile(`://[^\s:/?#\[]*:(?:\d*[/?#]|([^\s/]+)@|([^\s@]+)@)`)
	// Web services take a token as the user, with no password or with a token one. A long user may be one too.
	tokenAsUser = regexp.MustCompile(`(?i)https?://(?:([^\s:/?#"]+)(?::(?:\w?|x-oauth-basic|api_token))?@|` +
		`([^\s:/?#"]{20,}):[^\s/]*@)`)
)

// urlPasswords finds the credentials before the hosts of a text's URLs.
func urlPasswords(text string) []span {
	var spans []span
	for _, pattern := range []*regexp.Regexp{userInfo, tokenAsUser} {
		for _, match := range pattern.FindAllStringSubmatchIndex(text, -1) {
			if found, ok := firstGroup(match); ok {
				spans = append(spans, found)
			}
		}
	}
	return merged(spans)
}

// firstGroup returns the first of a match's groups that took part in it.
func firstGroup(match []int) (span, bool) {
	for i := 2; i < len(match); i += 2 {
		if match[i] >= 0 {
			return span{match[i], match[i+1]}, true
		}
	}
	return span{}, false
}
