package report

import (
	"encoding/json"
	"slices"
	"strings"
	"sync"

	"tilemark/internal/record"
	"tilemark/internal/runfolder"
	"tilemark/internal/study"
)

// sharedStudy returns what a report may show of a run's study. An import has none.
func sharedStudy(run runfolder.Run) study.Shared {
	text, err := run.Study()
	if err != nil {
		return study.Shared{}
	}
	return study.Share(text)
}

// redactRun returns a run with nothing in its summary that gives away part of a request.
func redactRun(run runfolder.Run) (_ runfolder.Run, err error) {
	shared := sync.OnceValue(func() study.Shared { return sharedStudy(run) })
	run.Summary, err = replaceTexts(run.Summary, privateTexts(shared, run.Summary))
	return run, err
}

// redactPair does for a comparison what redactRun does for a run. A comparison has no study to consult.
func redactPair(pair Pair) (Pair, error) {
	unknown := func() study.Shared { return study.Shared{} }
	return replaceTexts(pair, privateTexts(unknown, pair.Base, pair.Other))
}

// missingText is followed, in the example of a failure, by the text that a reply lacked.
const missingText = "does not contain "

// privateTexts maps each text of the summaries that gives away part of a request to what is shown in its place.
func privateTexts(shared func() study.Shared, summaries ...record.Summary) map[string]string {
	texts := map[string]string{}
	for _, summary := range summaries {
		for _, step := range summary.Steps {
			for _, op := range step.Operations {
				if _, seen := texts[op.Name]; !seen {
					texts[op.Name] = study.WithoutCredentials(op.Name)
				}
				for _, f := range op.Failures {
					_, sought, found := strings.Cut(f.Example, missingText+`"`)
					if found && shared().Repeats(sought) {
						texts[missingText+`"`+sought] = missingText + "a text of expect.contains"
					}
				}
			}
		}
	}
	return texts
}

// replaceTexts returns a copy of records with the texts replaced wherever they stand, as in reasons and metrics.
func replaceTexts[Records record.Summary | Pair](records Records, texts map[string]string) (Records, error) {
	var private []string
	for text, shown := range texts {
		if text != shown {
			private = append(private, text)
		}
	}
	if len(private) == 0 {
		return records, nil
	}
	// One text may begin another, so the longest is tried first.
	slices.SortFunc(private, func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, text := range private {
		pairs = append(pairs, inJSON(text), inJSON(texts[text]))
	}
	var replaced Records
	encoded, err := json.Marshal(records)
	if err == nil {
		err = json.Unmarshal([]byte(strings.NewReplacer(pairs...).Replace(string(encoded))), &replaced)
	}
	return replaced, err
}

func inJSON(text string) string {
	quoted, _ := json.Marshal(text) // a string always encodes
	return string(quoted[1 : len(quoted)-1])
}
