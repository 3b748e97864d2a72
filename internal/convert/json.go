package convert

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"
)

// leaf is a string or a number within a JSON document.
type leaf struct {
	// path leads to it, as a capture writes that, and is empty if none can. key is the nearest key on the way.
	path, key, value string
	start, end       int
}

const deepest = 32

var plainKey = regexp.MustCompile(`^\w+$`)

// leavesOf returns those of a valid document, in their order.
func leavesOf(document string) (leaves []leaf) {
	var walk func(value gjson.Result, at leaf, depth int)
	walk = func(value gjson.Result, at leaf, depth int) {
		switch {
		case value.Type == gjson.String || value.Type == gjson.Number:
			at.value, at.start, at.end = value.Raw, value.Index, value.Index+len(value.Raw)
			if value.Type == gjson.String {
				at.value = value.Str
			}
			leaves = append(leaves, at)
		case value.Type == gjson.JSON && depth < deepest:
			value.ForEach(func(key, member gjson.Result) bool {
				walk(member, at.below(key), depth+1)
				return true
			})
		}
	}
	top := gjson.Parse(document)
	top.Index = len(document) - len(strings.TrimLeft(document, " \t\r\n"))
	walk(top, leaf{path: "$"}, 0)
	return leaves
}

// below returns the place of a member, given its key or its index.
func (l leaf) below(key gjson.Result) leaf {
	const longest = 500
	step := fmt.Sprintf("[%d]", key.Int())
	if key.Type == gjson.String {
		l.key, step = key.Str, `["`+key.Str+`"]`
		if plainKey.MatchString(key.Str) {
			step = "." + key.Str
		}
	}
	if l.path == "" || len(l.path)+len(step) > longest || strings.Contains(l.key, `"`) {
		l.path = ""
	} else {
		l.path += step
	}
	return l
}
