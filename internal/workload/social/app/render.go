package app

import (
	"bytes"
	"embed"
	"html/template"
	"net/http"
	"sync"

	"tilemark/internal/workload/kit/serve"
)

var (
	//go:embed site/*.html
	templateFiles embed.FS
	templates     = sync.OnceValue(func() *template.Template {
		return template.Must(template.ParseFS(templateFiles, "site/*.html"))
	})

	//go:embed site/site.css
	stylesheet []byte
	css        = serve.NewContent("text/css; charset=utf-8", "public, max-age=86400")

	pageBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}
)

// view is all that a page shows. It names the file that lays it out.
type view interface{ file() string }

type problemView struct {
	frame
	Text string
}

func (problemView) file() string { return "problem.html" }

// render sends a page, or returns an error having written nothing.
func render(w http.ResponseWriter, status int, v view) error {
	page := pageBuffers.Get().(*bytes.Buffer)
	defer pageBuffers.Put(page)
	page.Reset()
	err := templates().ExecuteTemplate(page, v.file(), v)
	if err == nil {
		serve.HTML.Write(w, status, page.Bytes())
	}
	return err
}

func serveStylesheet(w http.ResponseWriter, _ *http.Request) error {
	css.Write(w, http.StatusOK, stylesheet)
	return nil
}
