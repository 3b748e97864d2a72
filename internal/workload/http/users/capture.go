package users

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/andybalholm/cascadia"
	"github.com/tidwall/gjson"
	"golang.org/x/net/html"

	"tilemark/internal/driver"
	"tilemark/internal/workload/http/script"
)

// capture is a script's capture, with its selector and its regular expression compiled, if it has them.
type capture struct {
	script.Capture
	selector cascadia.SelectorGroup
	regex    *regexp.Regexp
}

func compile(given script.Capture) (capture, error) {
	c := capture{Capture: given}
	var selectorErr, regexErr error
	if c.From == script.InHTML {
		c.selector, selectorErr = cascadia.ParseGroup(c.Name)
	}
	if c.Regex != "" {
		c.regex, regexErr = regexp.Compile(c.Regex)
	}
	return c, errors.Join(selectorErr, regexErr)
}

// capture returns the value that a reply gives a variable.
func (u *user) capture(c *capture, reply *document) (string, error) {
	var room [2]string
	found, lack, err := u.find(c, reply, room[:0])
	if err != nil {
		return "", err
	}
	if len(found) > 0 && c.regex != nil {
		found, lack = c.matches(found), "nothing matches the regex"
	}
	switch {
	case len(found) == 0:
		return "", driver.Wrong("%s, to capture as %s", lack, u.script.Captured[c.Variable])
	case c.Pick == script.Last:
		return found[len(found)-1], nil
	case c.Pick == script.AnyAtRandom:
		return found[u.random.IntN(len(found))], nil
	}
	return found[0], nil
}

// find appends the texts at a capture's place to an empty list. If there are none, lack says what is missing.
func (u *user) find(c *capture, reply *document, found []string) (_ []string, lack string, err error) {
	switch c.From {
	case script.InHeader:
		for _, f := range u.exchange.Reply {
			if f.Name == c.Name {
				found = append(found, f.Value)
			}
		}
		if len(found) == 0 {
			lack = "the reply has no header " + c.Name
		}
		return found, lack, nil
	case script.InCookie:
		if value, ok := u.jar.valueOf(c.Name); ok {
			return []string{value}, "", nil
		}
		return nil, "the user has no cookie " + c.Name, nil
	case script.InJSON:
		value, err := reply.at(c.JSON)
		if value.Type != gjson.Null {
			return append(found, textOf(value)), "", err
		}
		return nil, fmt.Sprintf("the reply's JSON has nothing at %q", strings.Join(c.JSON, ".")), err
	case script.InHTML:
		page, err := reply.html()
		if err != nil {
			return nil, "", err
		}
		return c.selected(page)
	default:
		return []string{string(reply.body.plain.Bytes())}, "", nil
	}
}

// selected returns the attribute, or else the text, of each element that the selector finds.
func (c *capture) selected(page *html.Node) (found []string, lack string, _ error) {
	elements := cascadia.QueryAll(page, c.selector)
	if len(elements) == 0 {
		return nil, "the page has no " + c.Name, nil
	}
	for _, element := range elements {
		if c.Attribute == "" {
			found = append(found, textWithin(element))
		}
		for _, attribute := range element.Attr {
			if attribute.Key == c.Attribute {
				found = append(found, attribute.Val)
			}
		}
		if len(found) > 0 && c.takesFirst() && c.regex == nil {
			break
		}
	}
	return found, fmt.Sprintf("no %s has the attribute %s", c.Name, c.Attribute), nil
}

func textWithin(element *html.Node) string {
	var text strings.Builder
	for n := range element.Descendants() {
		if n.Type == html.TextNode {
			text.WriteString(n.Data)
		}
	}
	return strings.TrimSpace(text.String())
}

func (c *capture) takesFirst() bool { return c.Pick == "" || c.Pick == script.First }

// matches returns the first group of each match in some texts, or the whole match if there is no group.
func (c *capture) matches(texts []string) (found []string) {
	most := -1
	if c.takesFirst() {
		most = 1
	}
	for _, text := range texts {
		for _, match := range c.regex.FindAllStringSubmatch(text, most) {
			found = append(found, match[min(1, len(match)-1)])
		}
	}
	return found
}
