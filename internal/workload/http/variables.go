package http

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"tilemark/internal/study"
	"tilemark/internal/support/textfile"
	"tilemark/internal/workload/http/script"
)

// use is a variable in a template, and the section that it stands in.
type use struct {
	part *script.Part
	at   study.Section
}

// noteVariables keeps a template's variables for bind, and returns the template.
func (c *compiler) noteVariables(at study.Section, t script.Template) script.Template {
	for i := range t {
		if t[i].Source == script.Unbound {
			c.uses = append(c.uses, use{&t[i], at})
		}
	}
	return t
}

func indexOfName(names []string, name string) int {
	return slices.IndexFunc(names, func(other string) bool { return textfile.SameName(other, name) })
}

// bindKnown gives a variable its source if it is built in, captured or set by the study, and reports whether it is.
func (c *compiler) bindKnown(u use, constants []string) bool {
	part := u.part
	random, err := script.ParseRandom(part.Name)
	if err != nil {
		u.at.Faultf("{{%s}} cannot be used: %v", part.Name, err)
	}
	builtIn, isBuiltIn := script.BuiltIn[strings.ToLower(part.Name)]
	switch captured, constant := indexOfName(c.script.Captured, part.Name), indexOfName(constants, part.Name); {
	case isBuiltIn:
		part.Source = builtIn
	case random.Kind != "":
		part.Source, part.Index = script.Drawn, len(c.script.Randoms)
		c.script.Randoms = append(c.script.Randoms, random)
	case captured >= 0:
		part.Source, part.Index = script.Captured, captured
	case constant >= 0:
		part.Source, part.Index = script.Constant, constant
	default:
		return false
	}
	if part.Escape == script.Path && (slices.Contains(random.Choices, "") ||
		part.Source == script.Constant && c.script.Constants[part.Index] == "") {
		u.at.Faultf("{{%s}} can be empty, which would make this a different path", part.Name)
	}
	return true
}

// bind finds each variable's source. One that is not otherwise known must be a column of the data file.
func (c *compiler) bind(data study.Section, encoding textfile.Encoding) {
	constants := c.section.Key("variables").Keys()
	for _, name := range constants {
		c.script.Constants = append(c.script.Constants, c.given.Variables[name])
		if indexOfName(c.script.Captured, name) >= 0 {
			c.section.Key("variables").Key(name).Faultf("%q is also captured; give one of them another name", name)
		}
	}
	var columns []string
	for _, u := range c.uses {
		if c.bindKnown(u, constants) {
			continue
		}
		if indexOfName(columns, u.part.Name) < 0 {
			columns = append(columns, u.part.Name)
		}
		u.part.Source, u.part.Index = script.Column, indexOfName(columns, u.part.Name)
	}
	switch {
	case !data.Exists():
		c.unknown(columns, nil, `no operation captures it, and there is no "data" file`)
	case len(columns) == 0:
		data.Faultf("no operation uses a column of %s; write one as {{name}}, or remove the key", data)
	default:
		c.readRows(data, encoding, columns)
	}
	c.checkOrder()
}

func (c *compiler) readRows(data study.Section, encoding textfile.Encoding, columns []string) {
	content, ok := readFile(data)
	if !ok {
		return
	}
	path, _ := data.Path()
	text, err := encoding.Decode(content)
	if err != nil {
		data.Faultf("%s: %v", path, err)
		return
	}
	if strings.TrimSpace(text) == "" {
		data.Faultf("%s is empty", path)
		return
	}
	c.script.Rows, err = textfile.Table(text, columns)
	if missing, ok := errors.AsType[*textfile.MissingColumns](err); ok {
		c.unknown(missing.Missing, missing.Found, "no operation captures it, and it is no column of "+path)
	} else if err != nil {
		data.Faultf("%s: %v", path, err)
	}
	for _, u := range c.uses {
		if u.part.Source != script.Column || u.part.Escape != script.Path {
			continue
		}
		if row := c.script.Rows.FirstEmpty(u.part.Index); row >= 0 {
			u.at.Faultf("{{%s}} is empty in row %d of the data in %s, which would make this a different path",
				u.part.Name, row+1, path)
		}
	}
}

// unknown reports the first use of each of the names.
func (c *compiler) unknown(names, columns []string, why string) {
	known := slices.Concat(columns, c.script.Captured, c.section.Key("variables").Keys(),
		slices.Sorted(maps.Keys(script.BuiltIn)))
	for _, kind := range script.RandomKinds {
		known = append(known, string(kind))
	}
	for _, name := range names {
		u := c.uses[slices.IndexFunc(c.uses, func(u use) bool { return u.part.Name == name })]
		u.at.Faultf("unknown variable {{%s}}: %s%s", name, why, study.Suggest(name, known))
	}
}

// checkOrder makes sure that every captured variable can be had before it is needed.
func (c *compiler) checkOrder() {
	s := c.script
	for i := range s.Operations {
		for _, variable := range s.Operations[i].Needs() {
			from := s.Capturer(variable)
			inOrder := s.Journey || i < s.Setup
			if inOrder && from >= i || !inOrder && c.dependsOn(from, i, map[int]bool{}) {
				c.places[i].Faultf("%s uses {{%s}} before any operation can have captured it; "+
					"if a shared header holds it, set that header to \"\" here",
					s.Operations[i].Name, s.Captured[variable])
				break
			}
		}
		if s.Operations[i].Weight == 0 && len(s.Operations[i].Captures) == 0 && len(s.Operations[i].Limits) > 0 {
			c.places[i].Key("weight").Faultf(
				"%s has a weight of 0 and captures nothing, so its limit would get no samples", s.Operations[i].Name)
		}
	}
}

// dependsOn reports whether an operation is another one, or cannot be done before it.
func (c *compiler) dependsOn(op, other int, seen map[int]bool) bool {
	if op == other || seen[op] {
		return op == other
	}
	seen[op] = true
	return slices.ContainsFunc(c.script.Operations[op].Needs(), func(variable int) bool {
		return c.dependsOn(c.script.Capturer(variable), other, seen)
	})
}
