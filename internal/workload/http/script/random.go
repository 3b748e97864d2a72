package script

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"

	"github.com/google/uuid"
)

// RandomKind names a variable that has a new value wherever it stands.
type RandomKind string

// The kinds of random value.
const (
	Number  RandomKind = "$random"
	Letters RandomKind = "$text"
	Choice  RandomKind = "$choice"
	UUID    RandomKind = "$uuid"
)

// RandomKinds lists them all.
var RandomKinds = []RandomKind{Number, Letters, Choice, UUID}

// Random is such a variable.
type Random struct {
	Kind RandomKind
	// Low and High bound a number, or the length of a text.
	Low, High int64
	Choices   []string
}

// longestText bounds a text, which every user may be making at once.
const longestText = 1 << 20

// ParseRandom reads a variable such as "$random 1 100". It returns a Random without a Kind for any other name.
func ParseRandom(name string) (r Random, err error) {
	word, rest, _ := strings.Cut(name, " ")
	r.Kind = RandomKind(strings.ToLower(word))
	switch rest = strings.TrimSpace(rest); r.Kind {
	case Number:
		if r.Low, r.High, err = parseBounds(rest); err != nil || len(strings.Fields(rest)) != 2 {
			err = errors.New("it needs the least and the greatest whole number, as in {{$random 1 100}}")
		}
	case Letters:
		if r.Low, r.High, err = parseBounds(rest); err != nil || r.Low < 1 || r.High > longestText {
			err = fmt.Errorf("it needs a length from 1 to %d, as in {{$text 8}} or {{$text 8 20}}", longestText)
		}
	case Choice:
		for choice := range strings.SplitSeq(rest, "|") {
			r.Choices = append(r.Choices, strings.TrimSpace(choice))
		}
		if len(r.Choices) < 2 {
			err = errors.New("it needs some values, as in {{$choice red|green|blue}}")
		}
	case UUID:
		if rest != "" {
			err = errors.New("it takes nothing more, and is written {{$uuid}}")
		}
	default:
		r.Kind = ""
	}
	return r, err
}

// parseBounds reads one whole number, or two in rising order.
func parseBounds(text string) (low, high int64, err error) {
	const bits = 62 // so that their difference cannot overflow
	words := strings.Fields(text)
	if len(words) == 0 || len(words) > 2 {
		return 0, 0, strconv.ErrSyntax
	}
	low, lowErr := strconv.ParseInt(words[0], 10, bits)
	high, highErr := strconv.ParseInt(words[len(words)-1], 10, bits)
	if low > high {
		return 0, 0, strconv.ErrRange
	}
	return low, high, errors.Join(lowErr, highErr)
}

// Draw returns a value. A UUID does not follow from the seed, since a service may still hold those of an earlier run.
func (r *Random) Draw(random *rand.Rand) string {
	switch r.Kind {
	case Number:
		return strconv.FormatInt(r.Low+random.Int64N(r.High-r.Low+1), 10)
	case Letters:
		text := make([]byte, r.Low+random.Int64N(r.High-r.Low+1))
		for i := range text {
			text[i] = byte('a' + random.IntN('z'-'a'+1))
		}
		return string(text)
	case Choice:
		return r.Choices[random.IntN(len(r.Choices))]
	default:
		return uuid.NewString()
	}
}
