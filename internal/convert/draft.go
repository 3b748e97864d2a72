package convert

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"tilemark/internal/study"
)

// draft is a study in the making. Its texts may hold {{variables}}, and are otherwise as they are to be sent.
type draft struct {
	// notes are sentences for its opening comment.
	notes []string
	// url and proxy are as the study writes them, and so may hold a ${NAME}.
	url, proxy string
	insecure   bool
	headers    []pair
	// variables is in the order of first use. Each value is as the study writes it.
	variables []pair
	// ofExamples is true if its values are a document's examples, and so are no secrets.
	ofExamples bool
	// secrets gives the variable that stands for each credential.
	secrets map[string]string
	// names holds those of all variables and operations so far.
	names map[string]bool

	operations []*operation
	// journey is true if they are a recorded session, whose pass takes so long.
	journey bool
	pass    time.Duration
}

type pair struct{ name, value string }

// operation is one entry of a study's operations.
type operation struct {
	name, method, path string
	// disabled gives it a weight of 0.
	disabled, redirects bool
	headers             []pair
	body, bodyFile      string
	form                []pair
	parts               []part
	status              int
	captures            []capture
	think               time.Duration
}

// part is one of a multipart body. It is a file if it has a filename, or is to be read from a path.
type part struct{ name, content, filename, mediaType, path string }

// capture is a variable, and the keys that say where a reply has it.
type capture struct {
	name string
	keys []pair
}

func newDraft(source string) *draft {
	return &draft{notes: []string{"Made from " + source + "."}, secrets: map[string]string{}, names: map[string]bool{}}
}

func (d *draft) note(format string, args ...any) {
	const most = 40
	if sentence := fmt.Sprintf(format, args...); len(d.notes) < most && !slices.Contains(d.notes, sentence) {
		d.notes = append(d.notes, sentence)
	}
}

// add gives an operation a name of its own, if it has none or another's.
func (d *draft) add(op *operation) {
	path, _, _ := strings.Cut(op.path, "?")
	name := fmt.Sprintf("%.80s", strings.Join(strings.Fields(cmp.Or(op.name, op.method+" "+path)), " "))
	name = study.WithoutCredentials(strings.TrimSpace(name))
	op.name = name
	for n := 2; d.names[" "+op.name]; n++ {
		op.name = fmt.Sprintf("%s (%d)", name, n)
	}
	d.names[" "+op.name] = true
	d.operations = append(d.operations, op)
}

var notWord = regexp.MustCompile(`[^a-z0-9]+`)

// newVariable returns a name like that of a field, which no variable has had.
func (d *draft) newVariable(field string) string {
	base := strings.Trim(notWord.ReplaceAllString(strings.ToLower(fmt.Sprintf("%.40s", field)), "_"), "_")
	if base == "" || base[0] <= '9' {
		base = strings.TrimSuffix("value_"+base, "_")
	}
	name := base
	// A study takes names for the same whatever parts their words.
	for n := 2; d.names[strings.ReplaceAll(name, "_", "")]; n++ {
		name = fmt.Sprint(base, "_", n)
	}
	d.names[strings.ReplaceAll(name, "_", "")] = true
	return name
}

// constant returns the {{variable}} that has a value, which is as the study writes it.
func (d *draft) constant(field, written string) string {
	i := slices.IndexFunc(d.variables, func(v pair) bool { return v.value == written })
	if i < 0 {
		i = len(d.variables)
		d.variables = append(d.variables, pair{d.newVariable(field), written})
	}
	return "{{" + d.variables[i].name + "}}"
}

// secret returns the {{variable}} that takes a credential's place. Its value is the environment's.
func (d *draft) secret(field, value string) string {
	if d.secrets[value] == "" {
		name := d.newVariable(field)
		// The prefix keeps a field such as "pwd" from taking the value of the shell's own variable.
		d.variables = append(d.variables, pair{name, "${APP_" + strings.ToUpper(name) + "}"})
		d.secrets[value] = "{{" + name + "}}"
	}
	return d.secrets[value]
}

// shellVariable is what stands for a $NAME of a command until it is written. It outlasts any encoding.
var shellVariable = regexp.MustCompile(`tilemarkenv0(\w+?)0tilemarkenv`)

// literal returns a text in which nothing is taken for a variable, but for those of a shell.
func (d *draft) literal(text string) string {
	if strings.Contains(text, "{{") {
		text = strings.ReplaceAll(text, "{{", d.constant("braces", "{{"))
	}
	return shellVariable.ReplaceAllStringFunc(text, func(match string) string {
		name := shellVariable.FindStringSubmatch(match)[1]
		return d.constant(name, "${"+name+"}")
	})
}

// value returns what a study sends for the value of a field, with variables for its credentials.
func (d *draft) value(field, value string) string {
	const shortest = 6 // a shorter secret may be another field's value by chance
	switch {
	case value == "" || shellVariable.MatchString(value):
		return d.literal(value)
	case study.MarksCredential(field) && value != "true" && value != "false":
		return d.secret(field, value)
	case len(value) >= shortest && d.secrets[value] != "":
		return d.secrets[value]
	}
	return d.text(value)
}

// text returns what a study sends for a text that may have credentials within it.
func (d *draft) text(text string) string { return d.masked(d.literal(text)) }

// masked replaces the credentials that only a whole text shows, such as those in an object called "password".
func (d *draft) masked(text string) string {
	return study.MaskCredentials(text, func(credential string) string {
		if d.ofExamples || strings.Contains(credential, "{{") {
			return credential
		}
		return d.secret("secret", credential)
	})
}
