package study

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"

	"tilemark/internal/support/textfile"
)

// Options are what the command line adds to a study.
type Options struct {
	// Sets are "dotted.key=YAML value", applied in order.
	Sets []string
	// Profile, unless it is empty, wins over the study's and over Sets.
	Profile string
	// Encoding is that of the study's own text.
	Encoding textfile.Encoding
	// LookupEnv gives each ${NAME} its value. If it is nil, the process's environment does.
	LookupEnv func(string) (string, bool)
	// ActionKeys are further top-level keys, which actions decode.
	ActionKeys []string
	// Form, unless it is nil, learns what each place that is decoded may hold.
	Form *Form
}

// Document is a study that has been read, with the faults found in it so far.
type Document struct {
	// Study and Series can be relied on only once Err returns nil. With variants, Study is the first one's.
	Study  Study
	Series Series

	// In a variant's document, whole is the document of the whole study. branches are the variants' documents.
	whole    *Document
	variant  string
	branches []*Document

	// autoRepeat is true if the study has "repeat: auto".
	autoRepeat bool

	form       *Form
	actionKeys []string
	root       *value
	dir        string
	lookupEnv  func(string) (string, bool)
	// values and bytes measure the tree against the limits.
	values, bytes int

	findings []*finding
	// faulty holds the values, and missed the paths of the absent keys, whose fault has been reported already.
	faulty map[*value]bool
	missed map[string]bool
	// homes lists, for each key, the sections that take it.
	homes map[string][]string
	// known caches the study's secrets. It is dropped whenever decoding may have found another.
	known atomic.Pointer[secrets]
}

// Read parses a study and decodes all but its kinds' sections. It returns an
// error, a *Faults, only where nothing more can be learnt from the text. Other
// faults wait for Err.
func Read(source Source, options Options) (*Document, error) {
	dir, err := filepath.Abs(source.Dir)
	if err != nil {
		return nil, fmt.Errorf("cannot find the folder of %s: %w", source.Name, err)
	}
	d := newDocument(dir, options.LookupEnv)
	d.form, d.actionKeys = options.Form, options.ActionKeys
	if refusal := d.buildRoot(source, options.Encoding); refusal != nil {
		return nil, &Faults{List: []Fault{refusal.fault()}}
	}
	d.spellOutKinds()
	for i, assignment := range options.Sets {
		d.set(assignment, i+1)
	}
	if options.Profile != "" {
		profile := literal(options.Profile)
		profile.at.origin = &origin{name: "--profile " + options.Profile, order: len(options.Sets) + 1}
		d.patch([]string{"profile"}, profile, profile.at)
	}
	d.expand()
	top := Section{doc: d, value: d.root, at: d.root.at}
	if refusal := checkVersion(top.Key("version")); refusal != nil {
		return nil, &Faults{List: []Fault{refusal.fault()}}
	}
	d.Series = d.decodeSeries(top, stem(source.Name))
	if len(d.branches) == 0 {
		d.Study = decodeStudy(top, stem(source.Name))
		return d, nil
	}
	// The other defaults differ between variants, but these are the same whatever the resolved study is called.
	d.Study = d.branches[0].Study
	for _, key := range []string{"version", "name", "profile"} {
		if i := indexOf(d.branches[0].root.defaults, key); i >= 0 {
			d.root.defaults = append(d.root.defaults, d.branches[0].root.defaults[i])
		}
	}
	return d, nil
}

func newDocument(dir string, lookupEnv func(string) (string, bool)) *Document {
	if lookupEnv == nil {
		lookupEnv = os.LookupEnv
	}
	return &Document{
		dir: dir, lookupEnv: lookupEnv,
		faulty: map[*value]bool{}, missed: map[string]bool{}, homes: map[string][]string{},
	}
}

// buildRoot builds the tree from the file.
func (d *Document) buildRoot(source Source, encoding textfile.Encoding) *finding {
	file := position{origin: &origin{name: source.Name}}
	if len(source.Text) > Largest {
		return findingf(file, tooLarge)
	}
	text, err := encoding.Decode(source.Text)
	if err != nil {
		return findingf(file, "%v", err)
	}
	root, refusal := d.build(text, file.origin, 0)
	switch {
	case refusal != nil:
		return refusal
	case root == nil:
		return findingf(file, `the study is empty; "tilemark init auction" prints one to start from`)
	case root.shape != mapping:
		return findingf(root.at, `this is not a study, which has lines such as "workload: {kind: auction}"`)
	}
	d.root = root
	return nil
}

func (d *Document) note(f *finding) { d.findings = append(d.findings, f) }

// top returns the document that holds all the study's secrets.
func (d *Document) top() *Document { return cmp.Or(d.whole, d) }
