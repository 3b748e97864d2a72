package convert

import (
	"bytes"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// writer writes YAML.
type writer struct{ bytes.Buffer }

func (w *writer) line(indent int, format string, args ...any) {
	fmt.Fprintf(w, strings.Repeat(" ", indent)+format+"\n", args...)
}

var (
	// plain is what YAML takes as it is, and keyword what it might take for something else.
	plain   = regexp.MustCompile(`^[A-Za-z/][\w/.-]*( [\w/.-]+)*$`)
	keyword = regexp.MustCompile(`(?i)^(true|false|yes|no|on|off|null|y|n)$`)
	// reference is one of the environment's variables.
	reference = regexp.MustCompile(`\$\{(\w+)\}`)
)

// quoted returns a text as YAML. Go's escapes are all among those of YAML.
func quoted(text string) string {
	text = strings.ToValidUTF8(text, "\ufffd")
	if plain.MatchString(text) && !keyword.MatchString(text) {
		return text
	}
	double := strconv.Quote(text)
	if strings.Contains(text, `"`) && strings.IndexFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) < 0 {
		return "'" + strings.ReplaceAll(text, "'", "''") + "'"
	}
	return double
}

// escaped keeps the study from taking any of a text for one of the environment's variables.
func escaped(text string) string { return strings.ReplaceAll(text, "${", "$${") }

func scalar(text string) string { return quoted(escaped(text)) }

func (d *draft) write() []byte {
	var w writer
	d.writeComment(&w)
	w.line(0, "workload:")
	w.line(2, "kind: http")
	w.line(2, "url: %s", quoted(d.url))
	if d.proxy != "" {
		w.line(2, "proxy: %s", quoted(d.proxy))
	}
	if d.insecure {
		w.line(2, "tls: {insecure: true}")
	}
	w.line(2, "limit: {p99: 1s}")
	for i, v := range d.variables {
		if i == 0 {
			w.line(2, "variables:")
		}
		w.line(4, "%s: %s", quoted(v.name), quoted(v.value))
	}
	w.pairs(2, "headers", d.headers)
	if d.journey {
		w.line(2, "think: 0s")
		w.line(2, "session_per: pass")
		w.line(2, "journey:")
	} else {
		w.line(2, "cycle: 1s")
		w.line(2, "operations:")
	}
	for _, op := range d.operations {
		op.write(&w)
	}
	w.line(0, "load: {users: %d}", d.users())
	// The users need a whole pass to spread over the journey, and each operation must come up in the window.
	if pass := d.pass.Truncate(time.Second) + time.Second; pass > 5*time.Second {
		w.line(0, "timing: {warmup: %v, measure: %v}", pass, max(2*pass, 20*time.Second))
	}
	return w.Bytes()
}

// users returns enough of them for every operation of a mix to come up in a short window.
func (d *draft) users() int {
	const few = 10
	weighted := 0
	for _, op := range d.operations {
		if !d.journey && !op.disabled {
			weighted++
		}
	}
	return max(few, weighted)
}

func (d *draft) writeComment(w *writer) {
	for _, note := range d.notes {
		printable := strings.Map(func(r rune) rune {
			if !strconv.IsPrint(r) {
				return ' '
			}
			return r
		}, note)
		w.line(0, "# %.300s", printable)
	}
	var needed []string
	for _, v := range append([]pair{{value: d.url}, {value: d.proxy}}, d.variables...) {
		for _, match := range reference.FindAllStringSubmatch(v.value, -1) {
			needed = append(needed, match[1])
		}
	}
	if needed != nil {
		w.line(0, "# Set these variables of the environment: %s.", strings.Join(needed, ", "))
	}
	w.line(0, "# Credentials are left out where their names give them away. Look for others before you share this.")
	w.line(0, `# Set the limit to what your users expect. "tilemark try" shows what one user does.`)
}

// pairs writes a map. A name that is repeated gets a list.
func (w *writer) pairs(indent int, key string, all []pair) {
	var names []string
	values := map[string][]string{}
	for _, p := range all {
		if values[p.name] == nil {
			names = append(names, p.name)
		}
		values[p.name] = append(values[p.name], scalar(p.value))
	}
	for i, name := range names {
		if i == 0 {
			w.line(indent, "%s:", key)
		}
		if list := values[name]; len(list) > 1 {
			w.line(indent+2, "%s: [%s]", quoted(name), strings.Join(list, ", "))
		} else {
			w.line(indent+2, "%s: %s", quoted(name), list[0])
		}
	}
}

func (op *operation) write(w *writer) {
	const indent = 6
	w.line(indent-2, "- name: %s", scalar(op.name))
	if op.method != http.MethodGet || op.form != nil || op.parts != nil {
		w.line(indent, "method: %s", scalar(op.method))
	}
	w.line(indent, "path: %s", scalar(op.path))
	if op.disabled {
		w.line(indent, "weight: 0")
	}
	if op.redirects {
		w.line(indent, "redirects: true")
	}
	w.pairs(indent, "headers", op.headers)
	w.pairs(indent, "form", op.form)
	for _, body := range []pair{{"body", op.body}, {"body_file", op.bodyFile}} {
		if body.value != "" {
			w.line(indent, "%s: %s", body.name, scalar(body.value))
		}
	}
	for i, p := range op.parts {
		if i == 0 {
			w.line(indent, "multipart:")
		}
		w.line(indent+2, "%s: %s", quoted(p.name), p.written())
	}
	if op.status != 0 {
		w.line(indent, "expect: {status: %d}", op.status)
	}
	for i, c := range op.captures {
		if i == 0 {
			w.line(indent, "capture:")
		}
		w.line(indent+2, "%s: %s", quoted(c.name), flow(c.keys))
	}
	if op.think > 0 {
		w.line(indent, "think: %v", op.think)
	}
}

func (p part) written() string {
	keys := []pair{{"content", p.content}}
	switch {
	case p.path != "":
		keys = []pair{{"file", p.path}}
	case p.filename == "" && p.mediaType == "":
		return scalar(p.content)
	}
	for _, further := range []pair{{"filename", p.filename}, {"content_type", p.mediaType}} {
		if further.value != "" {
			keys = append(keys, further)
		}
	}
	return flow(keys)
}

// flow writes some of our own keys on one line.
func flow(keys []pair) string {
	var written []string
	for _, key := range keys {
		written = append(written, key.name+": "+scalar(key.value))
	}
	return "{" + strings.Join(written, ", ") + "}"
}
