package http

import (
	"cmp"
	"fmt"
	"mime"
	"net/url"
	"path/filepath"
	"strings"

	"golang.org/x/net/http/httpguts"

	"tilemark/internal/study"
	"tilemark/internal/workload/http/script"
)

// fields returns the body of a form, and gives it its media type.
func (c *compiler) fields(
	at study.Section, given operationSettings, headers map[string]headerSetting,
) script.Template {
	for _, key := range []string{"verbatim", "encoding"} {
		if at := at.Key(key); at.Exists() {
			at.Faultf(`%q is only for "body" and "body_file"; remove it`, key)
		}
	}
	if given.Form != nil {
		if !strings.Contains(strings.ToLower(headers["content-type"].value), "x-www-form-urlencoded") {
			headers["content-type"] = headerSetting{value: "application/x-www-form-urlencoded"}
		}
		return c.noteVariables(at.Key("form"), formOf(at.Key("form").Keys(), given.Form))
	}
	headers["content-type"] = headerSetting{value: "multipart/form-data; boundary=" + boundary}
	return c.noteVariables(at.Key("multipart"), multipartOf(at.Key("multipart"), given.Multipart))
}

// formOf encodes fields in the order of their names. A field with several values is repeated.
func formOf(names []string, values map[string][]string) script.Template {
	var pieces []script.Template
	for _, name := range names {
		for _, value := range values[name] {
			field := script.Parse([]byte(value), script.Always(script.Query))
			for i := range field {
				field[i].Text = []byte(url.QueryEscape(string(field[i].Text)))
			}
			if pieces != nil {
				pieces = append(pieces, script.Fixed([]byte("&")))
			}
			pieces = append(pieces, script.Fixed([]byte(url.QueryEscape(name)+"=")), field)
		}
	}
	return script.Concat(pieces...)
}

// partSetting is one part of a multipart body: a text, or a file.
type partSetting struct {
	content         script.Template
	name, mediaType string
	isFile          bool
}

// DecodeStudy implements study.Decoder.
func (p *partSetting) DecodeStudy(s study.Section) {
	var given struct {
		File      study.Section `study:"file"`
		Content   string        `study:"content"`
		Name      string        `study:"filename"`
		MediaType string        `study:"content_type"`
	}
	if p.isFile = s.IsMap(); p.isFile {
		s.Decode(&given)
	} else {
		s.Decode(&given.Content)
	}
	p.content, p.name = script.Parse([]byte(given.Content), script.Always(script.Verbatim)), given.Name
	if p.isFile && given.File.Exists() == s.Key("content").Exists() {
		s.Faultf(`%s must be a text, or have one of "file" and "content"`, s)
	}
	if path, named := given.File.Path(); named {
		content, _ := readFile(given.File)
		p.content, p.name = script.Fixed(content), cmp.Or(p.name, filepath.Base(path))
	}
	p.mediaType = cmp.Or(given.MediaType, mime.TypeByExtension(filepath.Ext(p.name)), "application/octet-stream")
	if !httpguts.ValidHeaderFieldValue(p.mediaType) {
		s.Key("content_type").Faultf("a media type cannot hold a line break or a control character")
	}
}

// boundary is long enough that no content holds it by chance.
const boundary = "tilemark-7b1f3c9e5d2a48068f4e61c0a9d3b572"

// multipartOf writes the parts as a browser does.
func multipartOf(section study.Section, parts map[string]partSetting) script.Template {
	var pieces []script.Template
	text := func(format string, args ...any) {
		pieces = append(pieces, script.Fixed(fmt.Appendf(nil, format, args...)))
	}
	for _, name := range section.Keys() {
		part := parts[name]
		text("--%s\r\nContent-Disposition: form-data; name=\"%s\"", boundary, script.PartName.Append(nil, name))
		if part.isFile {
			filename := script.Parse([]byte(part.name), script.Always(script.PartName))
			for i := range filename {
				filename[i].Text = script.PartName.Append(nil, string(filename[i].Text))
			}
			text(`; filename="`)
			pieces = append(pieces, filename)
			text("\"\r\nContent-Type: %s", part.mediaType)
		}
		text("\r\n\r\n")
		pieces = append(pieces, part.content)
		text("\r\n")
	}
	text("--%s--\r\n", boundary)
	return script.Concat(pieces...)
}
