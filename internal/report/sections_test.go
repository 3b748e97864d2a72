package report

import (
	"io"
	"strings"
	"testing"

	"tilemark/internal/record"
	"tilemark/internal/runfolder"
)

var renderers = map[Format]func(io.Writer, document) error{Text: renderText, HTML: renderHTML}

func TestEveryRendererShowsEveryBlockAsText(t *testing.T) {
	tableOf := func(text string) table {
		return table{Columns: []column{words("name")}, Rows: [][]cell{{plain(text)}}}
	}
	doc := document{
		Context: "<context>",
		Notes:   bulletList{{Sentence: "<note>"}},
		Labels:  factList{{"<label>", "<meaning>"}},
		Footer:  "<foot>",
		Sections: []section{newSection("<section-title>", wide,
			heading("<heading>"), paragraph("<paragraph>"), caption("<explanation>"), preformatted("<verbatim>"),
			bulletList{{Sentence: "<sentence>", Quoted: []string{"<quoted>"}, Example: "<example>"}},
			factList{{"<name>", "<value>"}},
			tableOf("<cell>"),
			cardList{{"<card>", verdictCell(record.Pass), tableOf("<card-cell>")}},
			collapsible{Title: "<collapsible>", Remark: "<remark>", Content: content{paragraph("<inner>")}},
		)},
	}
	names := strings.Fields(`context note label meaning foot section-title heading paragraph explanation verbatim
		sentence quoted example name value cell card card-cell collapsible remark inner`)
	for format, render := range renderers {
		var out strings.Builder
		must(t, render(&out, doc))
		for _, name := range names {
			if format == HTML {
				wantAll(t, out.String(), "&lt;"+name+"&gt;")
				wantNone(t, out.String(), "<"+name+">")
			} else {
				wantAll(t, out.String(), "<"+name+">")
			}
		}
	}
}

func TestNoSectionSpeaksOfAnEmptyRun(t *testing.T) {
	for _, f := range []form{short, full} {
		for _, s := range runDocument(runfolder.Run{}, f).Sections {
			t.Errorf("form %d has the section %+v", f, s)
		}
	}
}

func TestEitherFormRendersInEitherFormat(t *testing.T) {
	s := newSynthetic(t)
	scenarios["at-least"](s)
	run := s.read()
	for _, f := range []form{short, full} {
		doc := runDocument(run, f)
		for _, render := range renderers {
			var out strings.Builder
			must(t, render(&out, doc))
			wantAll(t, out.String(), "maximum at least 1,000 users", "Steps", "GetNextBid", "CPU and memory")
		}
	}
}

// A run of jobs has no details of its steps, so nothing may link to them.
func TestTheStepsOfJobsHaveNoDeadLinks(t *testing.T) {
	job := record.Step{Verdict: record.Pass}
	job.Job = "redis"
	html := render(t, runfolder.Run{Summary: record.Summary{Steps: []record.Step{job}}}, HTML)
	wantAll(t, html, "<h2>Steps</h2>", "redis")
	checkHTML(t, html)
}
