package datagen

import "fmt"

// Words are made of syllables, so that they can be read aloud but seldom repeat.
var (
	onsets = []string{
		"b", "br", "c", "ch", "cl", "d", "dr", "f", "fl", "g", "gr", "h", "j", "k", "l", "m",
		"n", "p", "pl", "qu", "r", "s", "sh", "sk", "st", "t", "th", "tr", "v", "w", "y", "z",
	}
	vowels  = []string{"a", "e", "i", "o", "u", "a", "e", "i", "o", "ai", "ea", "ou"}
	codas   = []string{"", "", "", "", "d", "ck", "l", "m", "n", "ng", "p", "r", "s", "t", "x", "ff"}
	streets = []string{"Street", "Road", "Lane", "Avenue", "Close", "Square", "Hill", "Way"}
)

func (s Stream) appendWord(text []byte, syllables int, capital bool) []byte {
	start := len(text)
	for range syllables {
		text = append(text, Pick(s, onsets)...)
		text = append(text, Pick(s, vowels)...)
	}
	if capital {
		text[start] -= 'a' - 'A'
	}
	return append(text, Pick(s, codas)...)
}

// Name draws one capitalized word.
func (s Stream) Name() string { return string(s.appendWord(nil, s.Between(2, 3), true)) }

// Person draws a given name and a family name.
func (s Stream) Person() string { return s.Name() + " " + s.Name() }

// Address draws a postal address on one line.
func (s Stream) Address() string {
	return fmt.Sprintf("%d %s %s, %s %05d", s.Between(1, 999), s.Name(), Pick(s, streets), s.Name(), s.IntN(100_000))
}

// Text draws sentences, and stops at the first word that brings them to length bytes.
func (s Stream) Text(length int) string {
	text := make([]byte, 0, length+16)
	for {
		for word := range s.Between(5, 14) {
			if len(text) > 0 {
				text = append(text, ' ')
			}
			text = s.appendWord(text, s.Between(1, 3), word == 0)
			if len(text)+1 >= length {
				return string(append(text, '.'))
			}
		}
		text = append(text, '.')
	}
}
