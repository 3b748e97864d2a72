// Package convert makes a study of the http workload from a browser's recording, an API's description or a command.
// It opens no file and no connection.
package convert

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"tilemark/internal/study"
	"tilemark/internal/support/textfile"
)

// Largest bounds what is converted.
const Largest = 128 * textfile.MiB

// Options say what to keep of a HAR file.
type Options struct {
	// Origin is a URL of the site to keep. Without it, that is the one with the most requests.
	Origin   string
	NoAssets bool
}

var (
	curlStart    = regexp.MustCompile(`^(\s*#.*\n)*\s*([$>] +)?curl(\.exe)?\s`)
	openAPIStart = regexp.MustCompile(`(?m)^ *["']?(openapi|swagger)["']? *:`)
)

// Study returns the text of a study.
func Study(text string, options Options) ([]byte, error) {
	d, err := draftOf(text, options)
	if err != nil {
		return nil, err
	}
	written := d.write()
	if len(written) > study.Largest {
		return nil, errors.New("its study would be too large; convert fewer or smaller requests")
	}
	return written, nil
}

func draftOf(text string, options Options) (*draft, error) {
	isJSON := strings.HasPrefix(strings.TrimSpace(text), "{")
	switch {
	case isJSON && gjson.Get(text, "log").Exists():
		return fromHAR(text, options)
	case options != Options{}:
		return nil, errors.New("--origin and --no-assets are only for a HAR file, which this is not")
	case curlStart.MatchString(text):
		return fromCurl(text)
	case isJSON || openAPIStart.MatchString(text):
		return fromOpenAPI(text)
	case strings.TrimSpace(text) == "":
		return nil, errors.New("it is empty")
	}
	return nil, errUnknown
}

var errUnknown = errors.New("it is no HAR file, OpenAPI document or curl command")

// mostOperations is how many a study can have.
const mostOperations = 200

func tooMany(what string, count int, remedy string) error {
	return fmt.Errorf("it has %d %s, and a study can have %d; %s", count, what, mostOperations, remedy)
}
