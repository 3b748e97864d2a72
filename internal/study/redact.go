package study

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Redact replaces each variable's value and each literal secret in a text by
// its placeholder, also where it is escaped for a URL, JSON or Go. Once the
// kinds have decoded their sections, it may be called concurrently.
//
// It passes over what would garble ordinary text and hide nothing: values of
// under four characters (except as a URL's password), numbers of under six
// digits that are not credentials, and values read as numbers or keywords.
func (d *Document) Redact(text string) string {
	return d.secrets().replacer.Replace(text)
}

// Redact calls Redact on the section's document.
func (s Section) Redact(text string) string {
	if s.doc == nil {
		return text
	}
	return s.doc.Redact(text)
}

// redactions maps each form in which a secret may appear to what replaces it.
type redactions map[string]string

var (
	smallNumber = regexp.MustCompile(`^\d{1,5}$`)
	// innerSecret finds the token of "Bearer TOKEN" and the values of "a=VALUE; b=VALUE".
	innerSecret = regexp.MustCompile(`^\w+ +(\S{4,})$|=([^;\s]{8,})`)
)

func (r redactions) addVariable(text, placeholder string) {
	if !smallNumber.MatchString(text) {
		r.add(text, placeholder)
	}
	for _, password := range merged(append(urlPasswords(text), credentialFields(text, bodyEnds(text))...)) {
		r.addCredential(text[password.start:password.end], placeholder)
	}
}

func (r redactions) addCredential(text, placeholder string) {
	if text == "" {
		return
	}
	r.add(text, placeholder)
	r[":"+text+"@"] = ":" + placeholder + "@"
	r["//"+text+"@"] = "//" + placeholder + "@"
	if decoded, err := url.PathUnescape(text); err == nil {
		r.add(decoded, placeholder)
	}
	for _, match := range innerSecret.FindAllStringSubmatch(text, -1) {
		r.add(match[1]+match[2], placeholder)
	}
}

func (r redactions) add(text, placeholder string) {
	const shortest = 4
	// A placeholder maps to itself, so that redacting twice does no harm.
	r[placeholder] = placeholder
	for _, text := range []string{text, strings.TrimSpace(text)} {
		if len(text) < shortest {
			continue
		}
		for _, form := range escapedForms(text) {
			r[form] = cmp.Or(r[form], placeholder)
		}
	}
}

func escapedForms(text string) []string {
	inner := func(quoted string) string { return quoted[1 : len(quoted)-1] }
	forHTML, _ := json.Marshal(text) // a string always encodes
	plainJSON := strings.NewReplacer(`\u003c`, "<", `\u003e`, ">", `\u0026`, "&").Replace(inner(string(forHTML)))
	return []string{
		text, url.QueryEscape(text), url.PathEscape(text), (&url.URL{Path: text}).EscapedPath(),
		strings.ReplaceAll(url.QueryEscape(text), "+", "%20"), url.UserPassword("", text).String()[1:],
		inner(string(forHTML)), plainJSON, strings.ReplaceAll(plainJSON, "/", `\/`), inner(strconv.Quote(text)),
	}
}

// replacer tries the longest form first, since one secret may begin another.
func (r redactions) replacer() *strings.Replacer {
	forms := slices.SortedFunc(maps.Keys(r), func(a, b string) int {
		return cmp.Or(len(b)-len(a), strings.Compare(a, b))
	})
	var pairs []string
	for _, form := range forms {
		pairs = append(pairs, form, r[form])
	}
	return strings.NewReplacer(pairs...)
}
