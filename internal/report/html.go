package report

import (
	"bytes"
	"embed"
	"html/template"
	"io"
	"reflect"
	"sync"
)

//go:embed templates
var templateFiles embed.FS

// templates are parsed on first use, since agents share this binary and never report.
var templates = sync.OnceValues(func() (*template.Template, error) {
	return template.New("").Funcs(template.FuncMap{
		"kindOf":  func(b block) string { return reflect.TypeOf(b).Name() },
		"classOf": func(l layout) string { return layoutClasses[l] },
	}).ParseFS(templateFiles, "templates/*")
})

// layoutClasses gives the classes of templates/style.css for each layout.
var layoutClasses = map[layout]string{
	compact:    "snug",
	heatMap:    "grid",
	sideBySide: "pair",
	gallery:    "pair many",
	factSheet:  "setup snug",
}

// renderHTML writes a document as one page that needs no other file. The templates escape all of its text.
func renderHTML(w io.Writer, doc document) error {
	parsed, err := templates()
	if err != nil {
		return err
	}
	var out bytes.Buffer
	if err := parsed.ExecuteTemplate(&out, "page.html", doc); err != nil {
		return err
	}
	_, err = out.WriteTo(w)
	return err
}
