package study

import (
	"cmp"
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Source is the text of a study.
type Source struct {
	// Name appears in messages.
	Name string
	// Dir is what relative file names resolve against. Empty means the working folder.
	Dir  string
	Text []byte
}

// Builtin is a study that ships in the binary.
type Builtin struct {
	Name, Summary string
	Text          []byte
}

const defaultStudy = "auction"

//go:embed builtin/*.yaml
var builtinFiles embed.FS

// Builtins returns the built-in studies, in order of name.
func Builtins() []Builtin {
	files, _ := builtinFiles.ReadDir("builtin") // embedded files cannot fail to read
	builtins := make([]Builtin, len(files))
	for i, file := range files {
		text, _ := builtinFiles.ReadFile("builtin/" + file.Name())
		first, _, _ := strings.Cut(string(text), "\n")
		builtins[i] = Builtin{
			Name:    strings.TrimSuffix(file.Name(), ".yaml"),
			Summary: strings.TrimSpace(strings.TrimPrefix(first, "#")),
			Text:    text,
		}
	}
	slices.SortFunc(builtins, func(a, b Builtin) int { return strings.Compare(a.Name, b.Name) })
	return builtins
}

var (
	webAddress  = regexp.MustCompile(`(?i)^https?://`)
	hostAndPort = regexp.MustCompile(`^([\w.-]+:\d+|localhost)(/[\w./-]*)?$`)
)

// Locate returns the study that a command's argument names: a file or pipe if
// there is one, or else a URL to ask or a built-in study. No argument means the built-in auction.
func Locate(arg string) (Source, error) {
	info, err := os.Stat(arg)
	if err == nil && !info.IsDir() {
		return readFile(arg, info.Mode().IsRegular())
	}
	if webAddress.MatchString(arg) {
		return studyOfURL(arg), nil
	}
	var names []string
	for _, builtin := range Builtins() {
		if strings.EqualFold(builtin.Name, cmp.Or(arg, defaultStudy)) {
			return Source{Name: builtin.Name, Text: builtin.Text}, nil
		}
		names = append(names, builtin.Name)
	}
	switch {
	case err == nil:
		return Source{}, fmt.Errorf("%s is a folder; name a study file", arg)
	case !errors.Is(err, fs.ErrNotExist):
		return Source{}, fmt.Errorf("cannot read the study: %w", err)
	}
	if hostAndPort.MatchString(arg) {
		return Source{}, fmt.Errorf("no file or built-in study is called %q%s", arg, didYouMean("http://"+arg))
	}
	for _, extension := range []string{".yaml", ".yml"} {
		if _, err := os.Stat(arg + extension); err == nil {
			return Source{}, fmt.Errorf("no file or built-in study is called %q%s", arg, didYouMean(arg+extension))
		}
	}
	if near, ok := nearest(stem(arg), names); ok {
		return Source{}, fmt.Errorf("no file or built-in study is called %q%s", arg, didYouMean(near))
	}
	return Source{}, fmt.Errorf("no file or built-in study is called %q; built in: %s", arg, strings.Join(names, ", "))
}

// studyOfURL returns a study that loads a URL. Its one operation is named for the URL's path.
func studyOfURL(address string) Source {
	name := "GET /"
	if parsed, err := url.Parse(address); err == nil { // the workload reports one that is malformed
		name += fmt.Sprintf("%.80s", strings.TrimPrefix(parsed.EscapedPath(), "/"))
	}
	text := fmt.Appendf(nil, "name: http\nworkload: {kind: http, url: %q, operations: [{name: %q}]}\n",
		escape(address), escape(name))
	return Source{Name: "the URL", Text: append(text, "load: {users: 10}\n"...)}
}

// readFile reads just enough for Read to see that a study is too large.
func readFile(name string, regular bool) (Source, error) {
	file, err := os.Open(name)
	if err != nil {
		return Source{}, fmt.Errorf("cannot read the study: %w", err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, Largest+1))
	if err != nil {
		return Source{}, fmt.Errorf("cannot read the study: %w", err)
	}
	source := Source{Name: name, Text: text}
	// A redirected /dev/stdin is a regular file too, but nothing lies beside it.
	if dir := filepath.Dir(name); regular && dir != "/dev" && dir != "/dev/fd" {
		source.Dir = dir
	}
	return source, nil
}

// stem returns a file's name without its folder or extension.
func stem(name string) string {
	base := filepath.Base(name)
	return cmp.Or(strings.TrimSuffix(base, filepath.Ext(base)), base)
}
