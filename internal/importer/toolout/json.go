package toolout

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
)

var (
	objectStart = regexp.MustCompile(`(?m)^[ \t]*\{\s*("|\z)`)
	// Within a broken object, indented objects are its own parts.
	outerObjectStart = regexp.MustCompile(`\n\{\s*("|\z)`)
)

// documents decodes the JSON objects that stand among other text, as where standard error
// went to the same file, or runs were appended. One that is broken off is nil.
func documents[T any](text string) ([]*T, error) {
	const mostBroken = 100 // each may be read to the end of the text
	var docs []*T
	var firstFault error
	broken, start := 0, objectStart
	for at := start.FindStringIndex(text); at != nil; at = start.FindStringIndex(text) {
		text = strings.TrimSpace(text[at[0]:])
		decoder, doc := json.NewDecoder(strings.NewReader(text)), new(T)
		err := decoder.Decode(doc)
		_, damaged := errors.AsType[*json.SyntaxError](err)
		switch {
		case err == nil:
			docs = append(docs, doc)
			text = text[decoder.InputOffset():]
			start = objectStart
			continue
		case damaged:
			err = fmt.Errorf("%w or damaged: in its JSON, %w", errTruncated, err)
		case errors.Is(err, io.ErrUnexpectedEOF):
			err = truncated("its JSON stops before the closing brace")
		default:
			return nil, unexpectedJSON(err)
		}
		broken++
		if broken == 1 {
			firstFault = err
		} else if broken > mostBroken {
			return nil, firstFault
		}
		docs = append(docs, nil)
		start = outerObjectStart
	}
	if broken == len(docs) {
		return nil, firstFault
	}
	return docs, nil
}

func unexpectedJSON(err error) error {
	if bad, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("the JSON field %s holds an unexpected %s", quote(bad.Field), bad.Value)
	}
	return fmt.Errorf("the JSON cannot be read: %w", err)
}
