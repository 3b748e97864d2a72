package report

import (
	"bytes"
	"fmt"
	"html"
	"io"

	"tilemark/internal/result"
)

func writeHTML(w io.Writer, run result.Run) error {
	var text bytes.Buffer
	if err := writeText(&text, run); err != nil {
		return err
	}
	_, err := fmt.Fprintf(w, "<!doctype html><meta charset=utf-8><pre>%s</pre>\n", html.EscapeString(text.String()))
	return err
}
