package study

import (
	"regexp"
	"strings"
)

// variable is one ${NAME} with its value.
type variable struct{ name, value string }

func placeholder(name string) string { return "${" + name + "}" }

// reference matches the escape, a ${NAME}, or the start of a malformed one.
var reference = regexp.MustCompile(`\$\$\{|\$\{(?:([A-Za-z_]\w*)\})?`)

func escape(text string) string   { return strings.ReplaceAll(text, "${", "$${") }
func unescape(text string) string { return strings.ReplaceAll(text, "$${", "${") }

// expand gives every scalar its text. The tree is already built, so whatever a variable holds stays one scalar.
func (d *Document) expand() {
	d.root.walk(nil, func(_ []string, v *value) {
		v.text = reference.ReplaceAllStringFunc(v.written, func(match string) string {
			if match == "$${" {
				return "${"
			}
			name := strings.Trim(match, "${}")
			if name == "" {
				d.note(findingf(v.at, `"${" must start a variable such as ${NAME}; `+
					`for the characters themselves, write "$${"`))
				d.faulty[v] = true
				return match
			}
			text, ok := d.lookupEnv(name)
			// No secret was empty, but a pipeline that lacks one often sets its variable so.
			if !ok || text == "" && strings.HasPrefix(name, secretPrefix) {
				d.note(unset(v.at, name))
				d.faulty[v] = true
			}
			v.variables = append(v.variables, variable{name, text})
			return text
		})
	})
}

func unset(at position, name string) *finding {
	if strings.HasPrefix(name, secretPrefix) {
		return findingf(at, "environment variable %s is not set; "+
			"set it to the secret that the original study had here", name)
	}
	if placeholder(name) == hidden {
		return findingf(at, "%s stands for a value that a report leaves out; run the original study", hidden)
	}
	return findingf(at, "environment variable %s is not set", name)
}
