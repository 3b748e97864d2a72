package convert

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/spf13/pflag"
	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"tilemark/internal/study"
)

// longestCommand is more than any system passes to a program.
const longestCommand = 1 << 20

// fromCurl makes an operation of one command, as a POSIX shell would read it.
func fromCurl(text string) (*draft, error) {
	words, err := wordsOf(text)
	if err != nil {
		return nil, err
	}
	var c curl
	flags := c.flags()
	if err := flags.Parse(words[1:]); err != nil {
		// The message could quote a credential.
		return nil, fmt.Errorf("it has an option that a study has no key for, or that lacks its value: %s",
			optionIn(err))
	}
	urls := append(flags.Args(), c.urls...)
	if len(urls) != 1 {
		return nil, fmt.Errorf("it has %d URLs, and needs one; put a URL with \"&\" in quotes", len(urls))
	}
	d := newDraft("a curl command")
	r, err := c.request(urls[0])
	if err != nil {
		return nil, err
	}
	op, err := d.operationOf(r, func(string, string) (string, bool) { return "", false })
	if err != nil {
		return nil, err
	}
	op.redirects, op.bodyFile = c.follows, c.file
	d.add(op)
	d.insecure = c.insecure && r.url.Scheme == "https"
	if c.user != "" {
		name, password, _ := strings.Cut(c.user, ":")
		r.url.User = url.UserPassword(name, password)
	}
	d.url = withLogin(r.url, "APP_LOGIN")
	if c.proxy == "" {
		return d, nil
	}
	proxy, err := parseWebURL(withScheme(c.proxy))
	if err != nil || proxy.Scheme != "http" {
		return nil, errors.New("its proxy must look like http://proxy.example:3128")
	}
	d.proxy = withLogin(proxy, "APP_PROXY")
	return d, nil
}

var option = regexp.MustCompile(`(?:^|\s)(--[\w.-]+|-\w)`)

func optionIn(err error) string {
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		return unknown.GetSpecifiedName()
	}
	return strings.TrimSpace(option.FindString(err.Error()))
}

// withLogin returns an origin as a study writes it, with variables of the environment for its credentials.
func withLogin(u *url.URL, prefix string) string {
	origin := originOf(u)
	if u.User != nil {
		name := url.User(u.User.Username()).String()
		password, _ := u.User.Password()
		masked := study.MaskCredentials("http://"+u.User.String()+"@host", func(string) string { return "*" })
		isToken := password == "" || strings.HasPrefix(masked, "http://*")
		if isToken && !shellVariable.MatchString(name) {
			name = "${" + prefix + "_USER}"
		}
		if shellVariable.FindString(password) != password {
			password = "${" + prefix + "_PASSWORD}"
		}
		origin = strings.Replace(origin, "://", "://"+name+":"+password+"@", 1)
	}
	return shellVariable.ReplaceAllString(origin, "$${$1}")
}

func withScheme(address string) string {
	if strings.Contains(address, "://") {
		return address
	}
	return "http://" + address
}

// wordsOf returns those of the first command. Each $NAME becomes a mark that the study turns into a variable.
func wordsOf(text string) ([]string, error) {
	if len(text) > longestCommand {
		return nil, errors.New("the command is over the limit of 1 MiB")
	}
	if strings.Contains(text, `^"`) || strings.Contains(text, " ^\n") || strings.Contains(text, " ^\r\n") {
		return nil, errors.New(`it is written for Windows' cmd; copy it "as cURL (bash)" or "(POSIX)"`)
	}
	text = text[strings.Index(text, curlStart.FindString(text))+strings.LastIndex(curlStart.FindString(text), "curl"):]
	file, err := syntax.NewParser().Parse(strings.NewReader(strings.ReplaceAll(text, "\r\n", "\n")), "")
	if broken, ok := errors.AsType[syntax.ParseError](err); ok {
		return nil, fmt.Errorf("a shell could not read it, at line %d; look for a quote that is not closed",
			broken.Pos.Line())
	}
	if err != nil || len(file.Stmts) != 1 {
		return nil, errors.New(`it must be one command; put a URL with "&" in quotes, ` +
			`and a "\" at the end of a line that goes on`)
	}
	command := file.Stmts[0].Cmd
	for pipe, piped := command.(*syntax.BinaryCmd); piped; pipe, piped = command.(*syntax.BinaryCmd) {
		command = pipe.X.Cmd
	}
	call, isCall := command.(*syntax.CallExpr)
	if !isCall || len(call.Args) == 0 {
		return nil, errUnknown
	}
	config := &expand.Config{Env: expand.FuncEnviron(func(name string) string {
		if name == "IFS" {
			return ""
		}
		return "tilemarkenv0" + name + "0tilemarkenv"
	})}
	var words []string
	for _, word := range call.Args {
		if !isPlain(word) {
			return nil, errors.New("it runs another command, or computes a value; write the value itself, or a $NAME")
		}
		fields, err := expand.Fields(config, word)
		if err != nil {
			return nil, errUnknown
		}
		words = append(words, fields...)
	}
	return words, nil
}

// isPlain reports whether a word has only text, quotes and variables, and no braces that would multiply it.
func isPlain(word *syntax.Word) bool {
	plain := true
	syntax.Walk(word, func(n syntax.Node) bool {
		switch n := n.(type) {
		case nil, *syntax.Word, *syntax.Lit, *syntax.SglQuoted, *syntax.DblQuoted:
		case *syntax.ParamExp:
			plain = plain && n.Param != nil && syntax.ValidName(n.Param.Value) && n.Exp == nil && n.Repl == nil &&
				n.Slice == nil && n.Index == nil && !n.Length && !n.Excl
		default:
			plain = false
		}
		return plain
	})
	return plain && !syntax.SplitBraces(&syntax.Word{Parts: word.Parts})
}

// curl is the options of a command.
type curl struct {
	method, user, proxy, file    string
	urls, data                   []string
	headers                      []pair
	parts                        []part
	get, head, follows, insecure bool
}

// The options that change nothing of the request, without a value and with one. A letter stands before its long name.
const (
	idleSwitches = "s,silent S,show-error v,verbose i,include f,fail g,globoff N,no-buffer O,remote-name " +
		"4,ipv4 6,ipv6 " +
		"#,progress-bar ,fail-with-body ,http1.1 ,http2 ,no-progress-meter ,path-as-is ,basic"
	idleOptions = "o,output m,max-time w,write-out c,cookie-jar D,dump-header ,connect-timeout ,retry ,max-redirs"
)

func (c *curl) flags() *pflag.FlagSet {
	flags := pflag.NewFlagSet("curl", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	for names := range strings.FieldsSeq(idleSwitches) {
		letter, name, _ := strings.Cut(names, ",")
		flags.BoolP(name, letter, false, "")
	}
	for names := range strings.FieldsSeq(idleOptions) {
		letter, name, _ := strings.Cut(names, ",")
		flags.StringP(name, letter, "", "")
	}
	flags.StringVarP(&c.method, "request", "X", "", "")
	flags.StringVarP(&c.user, "user", "u", "", "")
	flags.StringVarP(&c.proxy, "proxy", "x", "", "")
	flags.StringArrayVar(&c.urls, "url", nil, "")
	flags.BoolVarP(&c.get, "get", "G", false, "")
	flags.BoolVarP(&c.head, "head", "I", false, "")
	flags.BoolVarP(&c.follows, "location", "L", false, "")
	flags.BoolVarP(&c.insecure, "insecure", "k", false, "")
	flags.BoolFunc("compressed", "", func(string) error {
		return c.addHeader("accept-encoding: gzip, deflate, br, zstd")
	})
	flags.FuncP("header", "H", "", c.addHeader)
	header := func(name string) func(string) error {
		return func(value string) error { return c.addHeader(name + value) }
	}
	flags.FuncP("user-agent", "A", "", header("user-agent:"))
	flags.FuncP("referer", "e", "", header("referer:"))
	flags.Func("oauth2-bearer", "", header("authorization: Bearer "))
	flags.FuncP("cookie", "b", "", func(cookies string) error {
		if !strings.Contains(cookies, "=") { // it names a file, and users keep their own
			return nil
		}
		return c.addHeader("cookie:" + cookies)
	})
	flags.FuncP("form", "F", "", c.addPart)
	flags.FuncP("data", "d", "", c.addData)
	flags.Func("data-binary", "", c.addData)
	flags.Func("data-ascii", "", c.addData)
	flags.Func("data-raw", "", c.addText)
	flags.Func("data-urlencode", "", func(field string) error {
		if name, value, named := strings.Cut(field, "="); named {
			return c.addText(strings.TrimPrefix(name+"=", "=") + url.QueryEscape(value))
		}
		return c.addText(url.QueryEscape(field))
	})
	flags.Func("json", "", func(document string) error {
		return errors.Join(c.addHeader("content-type: application/json"), c.addHeader("accept: application/json"),
			c.addData(document))
	})
	return flags
}

func (c *curl) addHeader(line string) error {
	name, value, _ := strings.Cut(line, ":")
	c.headers = append(c.headers, pair{strings.ToLower(strings.TrimSpace(name)), strings.TrimSpace(value)})
	return nil
}

func (c *curl) addText(text string) error {
	c.data = append(c.data, text)
	return nil
}

func (c *curl) addData(text string) error {
	if file, named := strings.CutPrefix(text, "@"); named {
		c.file, text = file, ""
	}
	return c.addText(text)
}

func (c *curl) addPart(field string) error {
	name, value, _ := strings.Cut(field, "=")
	p := part{name: name, content: value}
	if file, named := strings.CutPrefix(value, "@"); named {
		p.path, p.mediaType, _ = strings.Cut(file, ";type=")
		p.path = strings.Trim(p.path, `"`)
	}
	c.parts = append(c.parts, p)
	return nil
}

func (c *curl) request(address string) (request, error) {
	host, _, _ := strings.Cut(strings.TrimPrefix(withScheme(address), "http://"), "/")
	if shellVariable.FindString(host) == host {
		return request{}, errors.New("its URL starts with a variable; write the scheme and the host themselves")
	}
	u, err := parseWebURL(withScheme(address))
	if err != nil {
		return request{}, err
	}
	if shellVariable.MatchString(u.Host) {
		return request{}, errors.New("its URL's host is a variable; write the host itself")
	}
	r := request{method: http.MethodGet, url: u, headers: c.headers, parts: c.parts}
	switch data := strings.Join(c.data, "&"); {
	case c.file == "-" || c.file != "" && (len(c.data) > 1 || c.get) || c.parts != nil && c.data != nil:
		return r, errors.New("its body must be one file, or some texts, or some parts")
	case c.head:
		r.method = http.MethodHead
	case c.get:
		u.RawQuery = strings.Trim(u.RawQuery+"&"+data, "&")
	case c.data != nil:
		r.method, r.body = http.MethodPost, data
		r.headers = append(r.headers, pair{"content-type", "application/x-www-form-urlencoded"}) // unless one is given
	case c.parts != nil:
		r.method = http.MethodPost
	}
	r.method = strings.ToUpper(cmp.Or(c.method, r.method))
	return r, nil
}
