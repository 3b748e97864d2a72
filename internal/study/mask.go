package study

import (
	"regexp"
	"strings"
)

// Some characters would mislead the YAML parser. While it looks, each is
// replaced by a Unicode noncharacter, which keeps every column where it was.
const (
	maskable  = "{}:xuU"
	firstMask = '\ufdd0'
)

var (
	// The braces of ${NAME} would end a plain value inside {...}.
	bracedName = regexp.MustCompile(`\$\{[\w:.-]*\}`)
	// The parser does not check an escape's digits, and would take the "\users" of a path for a character.
	hexEscape = regexp.MustCompile(`\\(x([[:xdigit:]]{2})?|u([[:xdigit:]]{4})?|U([[:xdigit:]]{8})?)`)
	// The parser stumbles on a tab that indents nothing, or only a comment.
	idleTabs = regexp.MustCompile(`(?m)^[ \t]*\t[ \t]*$|^\t[ \t]*#`)
)

func mask(text string) string {
	text = idleTabs.ReplaceAllStringFunc(text, func(match string) string { return strings.TrimLeft(match, " \t") })
	text = maskInnerColons(text)
	text = bracedName.ReplaceAllStringFunc(text, func(match string) string {
		return "$" + maskOf('{') + match[2:len(match)-1] + maskOf('}')
	})
	return hexEscape.ReplaceAllStringFunc(text, func(match string) string {
		if len(match) > len(`\x`) {
			return match
		}
		return `\` + maskOf(match[1])
	})
}

// maskInnerColons keeps the parser from taking {hosts: [a:22]} for {hosts: [{a: 22}]}.
func maskInnerColons(text string) string {
	var masked strings.Builder
	for i := range len(text) {
		if text[i] == ':' && i > 0 && i+1 < len(text) &&
			strings.IndexByte(" \t\n\"'", text[i-1]) < 0 && strings.IndexByte(" \t\n\"',[]{}", text[i+1]) < 0 {
			masked.WriteString(maskOf(':'))
		} else {
			masked.WriteByte(text[i])
		}
	}
	return masked.String()
}

func maskOf(c byte) string { return string(firstMask + rune(strings.IndexByte(maskable, c))) }

func isMask(r rune) bool { return r >= firstMask && r < firstMask+rune(len(maskable)) }

func unmask(text string) string {
	return strings.Map(func(r rune) rune {
		if isMask(r) {
			return rune(maskable[r-firstMask])
		}
		return r
	}, text)
}
