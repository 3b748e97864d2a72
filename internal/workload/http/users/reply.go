package users

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/big"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"golang.org/x/net/html"

	"tilemark/internal/driver"
	"tilemark/internal/record"
)

// Examples of failures quote neither requests nor replies, which can hold credentials.

// check holds a complete reply to what the operation expects, and takes its captures.
func (u *user) check(op *operation, body *bodyCheck) error {
	status := u.exchange.Status
	if len(op.Statuses) == 0 && status/100 != 2 || len(op.Statuses) > 0 && !slices.Contains(op.Statuses, status) {
		hint := ""
		if isRedirect(status) {
			hint = `; to follow it, set "redirects: true"`
		} else if len(op.Statuses) > 0 && status/100 == 2 {
			hint = fmt.Sprint(", where ", op.Statuses[0], " was expected")
		}
		text := strings.TrimSpace(fmt.Sprint(status, " ", http.StatusText(status)))
		return driver.Failf(record.BadStatus, "status %s%s", text, hint)
	}
	if body != nil {
		if err := body.finish(); err != nil {
			return err
		}
	}
	if len(op.Fields)+len(op.captures) == 0 {
		return nil
	}
	return u.read(op, &document{body: body})
}

// read looks into a reply for its expected fields and its captures.
func (u *user) read(op *operation, reply *document) error {
	for _, field := range op.Fields {
		found, err := reply.at(field.Path)
		if err != nil {
			return err
		}
		if !found.Exists() {
			return driver.Wrong("the reply's JSON has nothing at %q", strings.Join(field.Path, "."))
		}
		if !equals(found, string(field.Value.Append(nil, u.value))) {
			return driver.Wrong("the reply's JSON does not have the expected value at %q",
				strings.Join(field.Path, "."))
		}
	}
	for i := range op.captures {
		c := &op.captures[i]
		value, err := u.capture(c, reply)
		if err != nil {
			return err
		}
		// It is cloned, or it would keep the whole reply alive.
		u.captured[c.Variable] = capturedValue{text: strings.Clone(value), from: u.location(), set: true}
		if u.trace != nil {
			u.trace.noteCapture(u.script.Captured[c.Variable], value)
		}
	}
	return nil
}

// equals reports whether a JSON value is the one that a study writes as a text. Numbers are equal by their worth.
func equals(found gjson.Result, text string) bool {
	if found.Type == gjson.Number {
		const bits = 256
		have, _, haveErr := big.ParseFloat(found.Raw, 10, bits, big.ToNearestEven)
		want, _, wantErr := big.ParseFloat(text, 10, bits, big.ToNearestEven)
		return haveErr == nil && wantErr == nil && have.Cmp(want) == 0
	}
	return found.Exists() && textOf(found) == text
}

// textOf returns a string's content, and any other value as it is written.
func textOf(value gjson.Result) string {
	if value.Type == gjson.String {
		return value.Str
	}
	return value.Raw
}

// document is a reply's body, which is parsed when it is first needed.
type document struct {
	body *bodyCheck
	json gjson.Result
	page *html.Node
}

// at returns the value at a path of the body's JSON.
func (d *document) at(path []string) (gjson.Result, error) {
	if !d.json.Exists() {
		// Unlike gjson's own check, this one bounds the depth, and so the stack.
		text := bytes.TrimPrefix(d.body.plain.Bytes(), []byte("\ufeff"))
		if !json.Valid(text) {
			return d.json, d.body.lacking("is not JSON, so nothing can be read from it")
		}
		d.json = gjson.ParseBytes(text)
	}
	found := d.json
	for _, step := range path {
		found = found.Get(gjson.Escape(step))
	}
	return found, nil
}

// html returns the body as a page.
func (d *document) html() (_ *html.Node, err error) {
	if d.page == nil {
		if d.page, err = html.Parse(bytes.NewReader(d.body.plain.Bytes())); err != nil {
			return nil, d.body.lacking("is nested too deeply to be read as HTML")
		}
	}
	return d.page, nil
}
