package app

import (
	"archive/zip"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"tilemark/internal/record"
	"tilemark/internal/workload/desktop/app/documents"
	"tilemark/internal/workload/desktop/wire"
	"tilemark/internal/workload/kit/audit"
)

// Audit implements workload.Server.
func (d *Desktop) Audit(_ context.Context, writes iter.Seq2[record.Write, error]) ([]string, error) {
	if err := d.session.forceQuit(); err != nil {
		return nil, err
	}
	return auditFolder(d.home.path(workFolder), d.site.Index, writes, d.site.Lost)
}

// auditFolder looks in the saved files for all that the nth user saw saved. Each thing found matches only one write.
func auditFolder(folder string, n int, writes iter.Seq2[record.Write, error], lost func()) ([]string, error) {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, err
	}
	saved := map[[2]string]int{}
	for _, entry := range entries {
		// A file that cannot be read counts as empty. It may be a save that nobody saw the end of.
		_ = readSaved(filepath.Join(folder, entry.Name()), saved)
	}
	var report audit.Report
	for w, err := range writes {
		if err != nil {
			return nil, err
		}
		if w.Owner != int64(n) {
			continue
		}
		wanted := [2]string{w.Kind, savedContent(w)}
		saved[wanted]--
		if saved[wanted] >= 0 {
			continue
		}
		example := fmt.Sprintf("pass %d on desktop %d: %s %s", w.Key, n+1, w.Kind, wanted[1])
		report.Add("Saves that are not in the documents", strings.TrimSpace(example))
		if lost != nil {
			lost()
		}
	}
	return report.Findings(), nil
}

// savedContent returns the text that a write put in its document, which is empty for slides.
func savedContent(w record.Write) string {
	switch w.Kind {
	case wire.SavedText:
		return wire.Sentence(w.Value)
	case wire.SavedNumber:
		return strconv.FormatInt(w.Value, 10)
	default:
		return ""
	}
}

// readSaved adds what a document holds, if an application has saved it: a text's paragraphs, a sheet's first cell,
// or the slides themselves.
func readSaved(path string, saved map[[2]string]int) error {
	archive, err := zip.OpenReader(path)
	if err != nil {
		return err
	}
	defer archive.Close()
	meta, noMeta := fs.ReadFile(archive, "meta.xml")
	content, noContent := fs.ReadFile(archive, "content.xml")
	neverSaved := strings.Contains(string(meta), "<meta:generator>"+documents.Generator+"<")
	if err := errors.Join(noMeta, noContent); err != nil || neverSaved {
		return err
	}
	paragraphs, err := paragraphsOf(string(content))
	switch {
	case err != nil || len(paragraphs) == 0:
	case strings.HasSuffix(path, slidesFile):
		saved[[2]string{wire.SavedSlides}]++
	case strings.HasSuffix(path, sheetFile):
		saved[[2]string{wire.SavedNumber, paragraphs[0]}]++
	default:
		for _, text := range paragraphs[:min(len(paragraphs), wire.Series)] {
			saved[[2]string{wire.SavedText, text}]++
		}
	}
	return err
}

// paragraphsOf returns a document's paragraphs that have any text.
func paragraphsOf(content string) (paragraphs []string, _ error) {
	var text string
	for decoder := xml.NewDecoder(strings.NewReader(content)); ; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return paragraphs, nil
		} else if err != nil {
			return nil, err
		}
		switch token := token.(type) {
		case xml.StartElement:
			if token.Name.Local == "p" {
				text = ""
			}
		case xml.CharData:
			text += string(token)
		case xml.EndElement:
			if token.Name.Local == "p" && text != "" {
				paragraphs = append(paragraphs, text)
				text = ""
			}
		}
	}
}
