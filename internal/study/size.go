package study

import "github.com/goccy/go-yaml/token"

// Largest is the most bytes that a study can have.
const Largest = 1 << 20

// The other limits on a study's size.
const (
	maxDepth  = 32
	maxValues = 100_000
	// The parser's time and memory grow with the square of these two.
	maxKeys     = 10_000
	maxKeyBytes = 256
)

const (
	tooLarge    = "the study is larger than 1 MiB"
	tooDeep     = "the study is nested more than 32 deep"
	tooMany     = "the study expands to more than 100,000 values"
	tooLong     = "the study expands to more than 1 MiB"
	tooManyKeys = "this section has more than 10,000 keys"
	tooLongKey  = "this key is longer than 256 characters"
)

// sizeCounter measures a study from its tokens, before the parser spends time on it.
// It may count too little, never too much: building the tree counts exactly.
type sizeCounter struct {
	flow   int
	blocks []block
	values int
	// line and column are where the latest key would have begun.
	line, column int
}

// block is an open mapping or list, known by its indentation.
type block struct{ column, keys int }

// add returns the limit that the token exceeds, if any.
func (g *sizeCounter) add(t *token.Token) string {
	if t.Position.Line != g.line || g.column == 0 {
		g.line, g.column = t.Position.Line, t.Position.Column
	}
	switch t.Type {
	case token.SequenceStartType, token.MappingStartType:
		g.flow++
	case token.SequenceEndType, token.MappingEndType:
		g.flow = max(g.flow-1, 0)
	case token.CollectEntryType:
		g.values++
	case token.SequenceEntryType, token.MappingKeyType:
		g.enter(t.Position.Column)
	case token.MappingValueType:
		if t.Prev != nil && len(t.Prev.Value) > maxKeyBytes {
			return tooLongKey
		}
		if g.flow == 0 && g.enter(g.column).addKey() > maxKeys {
			return tooManyKeys
		}
	default:
	}
	switch {
	case g.flow+len(g.blocks) > maxDepth:
		return tooDeep
	case g.values > maxValues:
		return tooMany
	}
	return ""
}

// enter counts an entry of the block at a column, closing the blocks that lie deeper.
func (g *sizeCounter) enter(column int) *block {
	for len(g.blocks) > 0 && g.blocks[len(g.blocks)-1].column > column {
		g.blocks = g.blocks[:len(g.blocks)-1]
	}
	if len(g.blocks) == 0 || g.blocks[len(g.blocks)-1].column < column {
		g.blocks = append(g.blocks, block{column: column})
	}
	g.values++
	g.column = 0
	return &g.blocks[len(g.blocks)-1]
}

func (b *block) addKey() int {
	b.keys++
	return b.keys
}
