package http

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
)

// longestShown is the longest text that a failure quotes. A secret in a
// longer one would not be recognised once the example is cut short.
const longestShown = 100

var longWord = regexp.MustCompile(`[\pL\d]{4,}`)

// redactExpected makes failures name a text of expect.contains by its number, where quoting it could give away a
// value of a request. Replies often echo those.
func (c *compiler) redactExpected() {
	values := c.requestValues()
	isSent := func(word []byte) bool {
		return slices.ContainsFunc(values, func(value []byte) bool { return bytes.Contains(value, word) })
	}
	for _, op := range c.script.Operations {
		for i, sought := range op.Contains {
			repeats := false
			for _, part := range sought.Text {
				repeats = repeats || slices.ContainsFunc(longWord.FindAll(part.Text, longestShown), isSent)
			}
			if repeats || len(sought.Shown) > longestShown {
				op.Contains[i].Shown = fmt.Sprintf("text %d of expect.contains", i+1)
			}
		}
	}
}

// requestValues returns the fixed texts of all queries, header values and bodies.
func (c *compiler) requestValues() (values [][]byte) {
	for _, op := range c.script.Operations {
		var target []byte
		for _, part := range op.Target {
			target = append(target, part.Text...)
		}
		_, query, _ := bytes.Cut(target, []byte("?"))
		values = append(values, query)
		parts := slices.Clone(op.Body)
		for _, header := range op.Header {
			parts = append(parts, header.Value...)
		}
		for _, part := range parts {
			values = append(values, part.Text)
		}
	}
	return values
}
