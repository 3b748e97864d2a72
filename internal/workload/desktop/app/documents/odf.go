// Package documents makes a desktop's documents, slides, site and video from a seed, with the marks by which a user
// recognises them.
package documents

import (
	"archive/zip"
	"bytes"
	"embed"
	"hash/crc32"
	"html"
	"strings"
	"sync"
	"text/template"

	"tilemark/internal/workload/desktop/wire"
	"tilemark/internal/workload/kit/datagen"
)

//go:embed templates
var templateFiles embed.FS

// templates are parsed on first use, since every agent shares this binary.
var templates = sync.OnceValue(func() *template.Template {
	funcs := template.FuncMap{"add": func(a, b int) int { return a + b }}
	return template.Must(template.New("").Funcs(funcs).ParseFS(templateFiles, "templates/*"))
})

// source is what templates draw on.
type source struct {
	stream datagen.Stream
	// Kind is the end of an office document's media type, and Page a web page's number.
	Kind string
	Page int
}

func (s source) Text(length int) string { return html.EscapeString(s.stream.Text(length)) }
func (s source) Number() int            { return s.stream.Between(1, 9999) }
func (source) Series() int              { return wire.Series }

// Mark returns the colour of a mark, or of the nth of a series. Beyond the series it is a grey.
func (source) Mark(name string, n int) string {
	if n >= wire.Series {
		return "#dddddd"
	}
	marks := map[string]wire.Mark{
		"saved": wire.Saved, "sheet": wire.Sheet, "recalculated": wire.Recalculated,
		"paragraph": wire.Paragraph, "slide": wire.Slide, "web": wire.WebPage,
	}
	return (marks[name] + wire.Mark(n)).Hex()
}

func (s source) render(name string) []byte {
	var out bytes.Buffer
	if err := templates().ExecuteTemplate(&out, name, s); err != nil {
		panic(err) // they are embedded, and a test renders them all
	}
	return out.Bytes()
}

// Text returns a text document of about 20 pages. Each new paragraph at its start has the next mark.
func Text(seed uint64) []byte { return office(seed, "text", 2) }

// Sheet returns a spreadsheet whose 6,000 formulas all depend on its first cell.
func Sheet(seed uint64) []byte { return office(seed, "spreadsheet", 0) }

// Slides returns a presentation of 12 slides.
func Slides(seed uint64) []byte { return office(seed, "presentation", 3) }

// Generator names the maker of a document that no application has saved.
const Generator = "tilemark"

// office returns an OpenDocument file. Nothing on the screen says in every theme that saving has ended, so a macro
// in the file then shows a mark.
func office(seed uint64, kind string, pictures int) []byte {
	s := source{stream: datagen.New(seed, kind), Kind: kind, Page: pictures}
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	// Writing to memory cannot fail. The media type comes first, and is not compressed.
	mediaType := []byte("application/vnd.oasis.opendocument." + kind)
	bare, _ := archive.CreateRaw(&zip.FileHeader{
		Name: "mimetype", CRC32: crc32.ChecksumIEEE(mediaType),
		CompressedSize64: uint64(len(mediaType)), UncompressedSize64: uint64(len(mediaType)),
	})
	_, _ = bare.Write(mediaType)
	add := func(name string, content []byte) {
		file, _ := archive.Create(name)
		_, _ = file.Write(content)
	}
	add("content.xml", s.render(kind+".xml"))
	for _, name := range []string{
		"META-INF/manifest.xml", "styles.xml", "meta.xml",
		"Basic/script-lc.xml", "Basic/Standard/script-lb.xml", "Basic/Standard/Marks.xml",
	} {
		add(name, s.render(name[strings.LastIndex(name, "/")+1:]))
	}
	for n := range pictures {
		add("Pictures/"+string(rune('0'+n))+".jpg", photograph(s.stream))
	}
	_ = archive.Close()
	return out.Bytes()
}

// Site returns the files of a web site. Each page's mark is a link to the next.
func Site(seed uint64) map[string][]byte {
	s, files := source{stream: datagen.New(seed, "site")}, map[string][]byte{}
	for s.Page = range wire.Series {
		name := string(rune('0' + s.Page))
		files[name+".html"] = s.render("page.html")
		files[name+".jpg"] = photograph(s.stream)
	}
	return files
}
