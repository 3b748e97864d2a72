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

// marksCredential reports whether the name of a header, a field or a variable says that its value is a credential.
func marksCredential(name string) bool {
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

func (p place) isHeader() bool  { return slices.Contains(p, "headers") }
func (p place) isCommand() bool { return p.is("before", "after", "command") }

func (p place) namesOperation() bool { return p.is("name") && p[:len(p)-1].is("operations", "journey") }

// isCredential reports whether these keys lead to a secret, whatever kind decodes them.
func isCredential(keys []string) bool {
	keys = splitKey(strings.Join(keys, "."))
	if credentialKey.MatchString(keys[len(keys)-1]) {
		return true
	}
	// A header's name may have dots of its own.
	i := slices.IndexFunc(keys, func(key string) bool { return strings.EqualFold(key, "headers") })
	return i >= 0 && marksCredential(strings.Join(keys[i+1:], "."))
}

// span is a part of a text.
type span struct{ start, end int }

// credentialsIn finds the credentials within a value that is not one as a whole. They are in order, and apart.
func credentialsIn(keys []string, text string) []span {
	spans := urlPasswords(text)
	switch at := placeOf(keys); {
	case at.isCommand():
		spans = append(spans, credentialFields(text, commandEnds)...)
	case at.isHeader() || at.is("body", "contains"):
		spans = append(spans, credentialFields(text, bodyEnds(text))...)
	case at.is("url", "path") || strings.Contains(text, "://"),
		at.namesOperation() && strings.ContainsAny(text, "/?"):
		spans = append(spans, credentialFields(text, urlEnds)...)
	}
	return merged(spans)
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
