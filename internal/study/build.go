package study

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/token"
)

// builder makes a tree of values from one text's syntax tree.
type builder struct {
	syntax
	doc     *Document
	anchors map[string]*value
	// refusal is the limit that the study exceeded, after which nothing more is built.
	refusal *finding
}

// build parses a text whose values lie at some depth of the study. It returns nil if the text is empty.
func (d *Document) build(text string, from *origin, depth int) (*value, *finding) {
	b := builder{syntax: newSyntax(text, from), doc: d, anchors: map[string]*value{}}
	body, refusal := b.parse()
	if body == nil {
		return nil, refusal
	}
	v := b.value(body, depth)
	return v, b.refusal
}

// admit counts a value against the limits. Depth is the number of mappings and lists around it.
func (b *builder) admit(v *value, depth int, at position) bool {
	b.doc.values++
	b.doc.bytes += len(v.written)
	for _, e := range v.entries {
		b.doc.bytes += len(e.key)
	}
	switch {
	case b.refusal != nil:
	case depth > maxDepth || depth == maxDepth && (v.shape == list || v.shape == mapping):
		b.refusal = findingf(at, tooDeep)
	case b.doc.values > maxValues:
		b.refusal = findingf(at, tooMany)
	case b.doc.bytes > Largest:
		b.refusal = findingf(at, tooLong)
	}
	return b.refusal == nil
}

// reject reports a fault in a value, and returns a stand-in for it that causes no second fault.
func (b *builder) reject(at position, message string) *value {
	v := &value{at: at}
	b.doc.note(findingf(at, "%s", message))
	b.doc.faulty[v] = true
	return v
}

func (b *builder) value(n ast.Node, depth int) *value {
	if n == nil || b.refusal != nil {
		return &value{at: position{origin: b.origin}}
	}
	v := &value{at: b.at(n.GetToken())}
	switch n := n.(type) {
	case *ast.AnchorNode:
		v = b.value(n.Value, depth)
		b.anchors[n.Name.GetToken().Value] = v
		return v
	case *ast.AliasNode:
		if anchored, ok := b.anchors[n.Value.GetToken().Value]; ok {
			return b.clone(anchored, depth, v.at)
		}
		return b.reject(v.at, `this alias has no anchor above it; put quotes around a value that starts with "*"`)
	case *ast.TagNode:
		return b.reject(v.at, `a study has no use for YAML tags; put quotes around a value that starts with "!"`)
	case *ast.NullNode:
	case *ast.MappingNode:
		v.shape = mapping
		b.mapping(v, n, depth)
	case *ast.SequenceNode:
		v.shape = list
		b.list(v, n, depth)
	case *ast.LiteralNode:
		v.shape, v.written = scalar, unmask(n.Value.Value)
	default:
		v.shape, v.written = scalar, unmask(n.GetToken().Value)
		if hasSmartQuote(n.GetToken()) {
			return b.reject(v.at, smartQuoteFault)
		}
	}
	b.admit(v, depth, v.at)
	return v
}

func hasSmartQuote(t *token.Token) bool {
	first, _ := utf8.DecodeRuneInString(t.Value)
	return t.Type == token.StringType && strings.ContainsRune(smartQuotes, first)
}

// clone copies an anchored value, so that setting or decoding one use of it leaves the others alone.
func (b *builder) clone(from *value, depth int, alias position) *value {
	v := &value{shape: from.shape, at: from.at, written: from.written, entries: slices.Clone(from.entries)}
	if b.doc.faulty[from] {
		b.doc.faulty[v] = true
	}
	if !b.admit(v, depth, alias) {
		return &value{at: alias}
	}
	for _, item := range from.items {
		v.items = append(v.items, b.clone(item, depth+1, alias))
	}
	for i, e := range from.entries {
		v.entries[i].value = b.clone(e.value, depth+1, alias)
	}
	return v
}

// nonPlainKeys are the kinds of node that YAML allows as a key, and a study does not.
var nonPlainKeys = []ast.NodeType{ast.AnchorType, ast.AliasType, ast.TagType, ast.MappingKeyType}

func (b *builder) mapping(v *value, n *ast.MappingNode, depth int) {
	var merged []entry
	first := map[string]position{}
	var previous ast.Node
	for _, pair := range n.Values {
		t := pair.Key.GetToken()
		e := entry{key: unmask(t.Value), at: b.at(t)}
		if n.IsFlowStyle && pair.Value.Type() == ast.NullType && splitsNumber(previous, pair.Key) {
			v.entries[len(v.entries)-1].value.written += "," + e.key
			continue
		}
		previous = nil
		if pair.Key.IsMergeKey() {
			merged = append(merged, b.merge(b.value(pair.Value, depth))...)
			continue
		}
		e.value = b.value(pair.Value, depth+1)
		earlier, repeated := first[strings.ToLower(e.key)]
		switch {
		case slices.Contains(nonPlainKeys, pair.Key.Type()):
			b.doc.note(findingf(e.at, "a key must be a plain word"))
		case hasSmartQuote(t):
			b.doc.note(findingf(e.at, smartQuoteFault))
		case repeated:
			b.doc.note(findingf(e.at, "key %q is repeated; it is first on line %d", e.key, earlier.line))
		default:
			first[strings.ToLower(e.key)] = e.at
			v.entries = append(v.entries, e)
			previous = pair.Value
		}
	}
	for _, e := range merged {
		if _, overridden := first[strings.ToLower(e.key)]; !overridden {
			first[strings.ToLower(e.key)] = e.at
			v.entries = append(v.entries, e)
		}
	}
	if !n.IsFlowStyle && len(n.Values) > 0 {
		v.at = b.at(n.Values[0].Key.GetToken())
	}
}

// merge returns the entries that "<<" brings in, those that take precedence first.
func (b *builder) merge(from *value) []entry {
	sources := []*value{from}
	if from.shape == list {
		sources = from.items
	}
	var entries []entry
	for _, source := range sources {
		if source.shape != mapping && !b.doc.faulty[source] {
			b.doc.note(findingf(source.at, `"<<" merges keys, so it takes a section or a list of sections`))
		}
		entries = append(entries, source.entries...)
	}
	return entries
}

func (b *builder) list(v *value, n *ast.SequenceNode, depth int) {
	rejoin := n.IsFlowStyle && !plainlyList(n.Values)
	for i, item := range n.Values {
		if rejoin && i > 0 && splitsNumber(n.Values[i-1], item) {
			v.items[len(v.items)-1].written += "," + unmask(item.GetToken().Value)
			continue
		}
		v.items = append(v.items, b.value(item, depth+1))
	}
}

var (
	digitsOnly   = regexp.MustCompile(`^\d+$`)
	startsDigit  = regexp.MustCompile(`^\d`)
	thousandsEnd = regexp.MustCompile(`^\d{3}(\D|$)`)
)

// splitsNumber reports whether the comma between two nodes may lie inside one
// number, as in {users: 1,500}. Such a number is put together again, so that
// decoding refuses it as ambiguous.
func splitsNumber(before, after ast.Node) bool {
	if before == nil {
		return false
	}
	left, right := before.GetToken(), after.GetToken()
	return digitsOnly.MatchString(left.Value) && strings.TrimLeft(left.Origin, " \t\n") == left.Value &&
		startsDigit.MatchString(right.Origin)
}

// plainlyList reports whether numbers are clearly a list even though no comma has a
// space after it, as in [1,2,4] and [100,200,400] but not [1,500] or [500,1,000].
func plainlyList(items []ast.Node) bool {
	grouped, rising := false, true
	for i := 1; i < len(items); i++ {
		left, right := items[i-1].GetToken(), items[i].GetToken()
		if !startsDigit.MatchString(right.Origin) {
			return false
		}
		grouped = grouped || thousandsEnd.MatchString(right.Value)
		low, _ := strconv.ParseFloat(left.Value, 64) // what is no number counts as 0
		high, _ := strconv.ParseFloat(right.Value, 64)
		rising = rising && low < high && right.Value[0] != '0'
	}
	return !grouped || rising && (len(items) > 2 || len(items[0].GetToken().Value) >= 3)
}
