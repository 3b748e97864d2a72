package study

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
)

// Suggest returns the end of a message about a word that is none of the
// choices: `; did you mean "x"?` if one is near, or else a short list of them.
func Suggest(word string, choices []string) string {
	if near, ok := nearest(word, choices); ok {
		return didYouMean(near)
	}
	const most = 12
	switch {
	case len(choices) == 0:
		return ""
	case len(choices) == 1:
		return "; the only choice is " + choices[0]
	case len(choices) > most:
		return "; the choices include " + strings.Join(choices[:most], ", ")
	}
	return "; the choices are " + series(choices, "and")
}

func didYouMean(word string) string { return fmt.Sprintf("; did you mean %q?", word) }

// nearest returns the choice that the word is most likely a slip for.
func nearest(word string, choices []string) (best string, found bool) {
	if len(word) > maxKeyBytes {
		return "", false
	}
	word = strings.ToLower(word)
	least := 0
	for _, choice := range choices {
		lower := strings.ToLower(choice)
		distance := levenshtein.ComputeDistance(word, lower)
		allowed := 1
		if utf8.RuneCountInString(lower) > 4 || sameLetters(word, lower) {
			allowed = 2
		}
		abridged := min(len(word), len(lower)) >= 3 &&
			(strings.HasPrefix(lower, word) || strings.HasPrefix(word, lower))
		if (distance <= allowed || abridged) && (!found || distance < least) {
			best, least, found = choice, distance, true
		}
	}
	return best, found
}

func sameLetters(a, b string) bool {
	return len(a) == len(b) && strings.Trim(a, b) == "" && strings.Trim(b, a) == ""
}

// series reads like "a, b and c".
func series(words []string, conjunction string) string {
	last := len(words) - 1
	if last < 1 {
		return strings.Join(words, "")
	}
	return strings.Join(words[:last], ", ") + " " + conjunction + " " + words[last]
}
