package wire

import (
	"fmt"
	"math/rand/v2"
)

// The stored data comes in blocks, each of which is one user's worth.
const (
	CustomersPerBlock = 2000
	ProductsPerBlock  = 1000
	// PasswordsPerBlock is few, since hashing one for each customer would take longer than all the rest of loading.
	PasswordsPerBlock = 16

	// Each word and each actor has ten products, which is more than any search asks for.
	WordsPerTitle  = 3
	WordsPerBlock  = WordsPerTitle * ProductsPerBlock / 10
	ActorsPerBlock = ProductsPerBlock / 10
)

// Categories holds the kinds of film. Products come in runs of one of each.
var Categories = []string{
	"Action", "Adventure", "Animation", "Biography", "Comedy", "Crime", "Documentary", "Drama", "Family", "Fantasy",
	"History", "Horror", "Music", "Mystery", "Nature", "Romance", "Science", "Sport", "Travel", "Western",
}

// Catalog names the stored customers, and the words and actors that searches find.
//
// A block has words and actors of its own. So a search has as many matches at any size,
// searches reach all of the data, and loading a block touches few pages of each index.
type Catalog struct {
	Seed   uint64
	Blocks int
}

// Customers returns the number of stored customers.
func (c Catalog) Customers() int { return c.Blocks * CustomersPerBlock }

// Products returns the number of products, and so the last id.
func (c Catalog) Products() int { return c.Blocks * ProductsPerBlock }

// Login returns the login of the nth customer, counting from 0.
func Login(n int) string { return fmt.Sprintf("customer%010d", n) }

// Credentials returns the nth customer's credentials. Within a block, the passwords repeat in a cycle.
func (c Catalog) Credentials(n int) Credentials {
	password := n/CustomersPerBlock*PasswordsPerBlock + n%PasswordsPerBlock
	return Credentials{Login: Login(n), Password: fmt.Sprintf("%016x", c.hash(password))}
}

// Word returns a block's nth word for titles.
func (c Catalog) Word(block, n int) string {
	// The stride has no factor in common with the number of endings, so a block's words all differ.
	const stride, endings = 23, syllables * syllables
	ending := int((c.hash(^block)%endings + uint64(n)*stride) % endings)
	return capitalized(spell(spell(nil, block), ending))
}

// Actor returns a block's nth actor, family name first.
func (c Catalog) Actor(block, n int) string {
	given := c.hash(^(block*ActorsPerBlock + n)) % (syllables * syllables * syllables)
	return c.Word(block, WordsPerBlock+n) + ", " + capitalized(spell(nil, int(given)))
}

func (c Catalog) hash(n int) uint64 { return rand.NewPCG(c.Seed, uint64(n)).Uint64() }

const (
	consonants = "bdfghklmnprstvwz"
	vowels     = "aeiou"
	syllables  = 16 * 5
)

// spell appends a number with syllables for digits, of which there are at least two.
func spell(text []byte, n int) []byte {
	for digits := 0; digits < 2 || n > 0; digits, n = digits+1, n/syllables {
		text = append(text, consonants[n%syllables/len(vowels)], vowels[n%len(vowels)])
	}
	return text
}

func capitalized(word []byte) string {
	word[0] -= 'a' - 'A'
	return string(word)
}
