package users

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"tilemark/internal/driver"
	"tilemark/internal/record"
	"tilemark/internal/workload/http/script"
)

// Examples of failures quote neither requests nor replies, which can hold credentials.

// check holds a complete reply to what the operation expects, and takes its captures.
func (u *user) check(op *operation, body *bodyCheck) error {
	status := u.exchange.Status
	if len(op.Statuses) == 0 && status/100 != 2 || len(op.Statuses) > 0 && !slices.Contains(op.Statuses, status) {
		hint := ""
		if isRedirect(status) {
			hint = `; to follow it, set "redirects: true"`
		}
		text := strings.TrimSpace(fmt.Sprint(status, " ", http.StatusText(status)))
		return driver.Failf(record.BadStatus, "status %s%s", text, hint)
	}
	if body != nil {
		if err := body.finish(); err != nil {
			return err
		}
	}
	var document gjson.Result
	if op.parsesBody {
		// Unlike gjson's own check, this one bounds the depth, and so the stack.
		text := bytes.TrimPrefix(body.plain.Bytes(), []byte("\ufeff"))
		if !json.Valid(text) {
			return body.lacking("is not JSON, so nothing can be captured from it")
		}
		document = gjson.ParseBytes(text)
	}
	for _, c := range op.Captures {
		value, err := u.capture(c, document)
		if err != nil {
			return err
		}
		u.captured[c.Variable] = capturedValue{text: value, from: u.exchange.Target, set: true}
	}
	return nil
}

func (u *user) capture(c script.Capture, found gjson.Result) (string, error) {
	name := u.script.Captured[c.Variable]
	if c.Header != "" {
		if value, ok := u.exchange.Field(c.Header); ok {
			return value, nil
		}
		return "", driver.Failf(record.BadContent, "the reply has no header %s, to capture as %s", c.Header, name)
	}
	for _, step := range c.JSON {
		found = found.Get(gjson.Escape(step))
	}
	switch found.Type {
	case gjson.Null:
		return "", driver.Failf(record.BadContent, "the reply's JSON has nothing at %q, to capture as %s",
			strings.Join(c.JSON, "."), name)
	case gjson.String:
		return strings.Clone(found.Str), nil // a clone, or it would keep the whole reply alive
	default:
		return strings.Clone(found.Raw), nil
	}
}
