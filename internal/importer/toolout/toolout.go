// Package toolout turns the output of other benchmark tools into metrics.
// A file that is cut short, or in which the tool reports a failure, gives an error and no figure.
// A log of samples has no proper end, so only a sample that is cut short is left out of it.
package toolout

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"tilemark/internal/record"
	"tilemark/internal/support/textfile"
)

// Tool names a program whose output is read.
type Tool string

// The tools.
const (
	Fio            Tool = "fio"
	HPCC           Tool = "hpcc"
	HPL            Tool = "hpl"
	STREAM         Tool = "stream"
	Netperf        Tool = "netperf"
	Iperf3         Tool = "iperf3"
	RedisBenchmark Tool = "redis-benchmark"
	Iometer        Tool = "iometer"
	PTDaemon       Tool = "ptdaemon"
	Redfish        Tool = "redfish"
	IPMItool       Tool = "ipmitool"
	Esxtop         Tool = "esxtop"
)

// Output is what one file says.
type Output struct {
	Tool Tool
	// Version is the tool's, if the file gives it.
	Version string
	// Metrics has each name and subject once. A test that was run again adds a sample.
	Metrics []record.Metric
	// Notes are sentences: what was left out, and the tool's warnings.
	Notes []string
	// Settings should agree between repeats.
	// A setting that only some of a file's tests share has the test's name before its key.
	Settings map[string]string
	// Conditions holds what must agree for another file's figures of the same instance and operation to be repeats.
	Conditions map[record.Subject]map[string]string
}

type format struct {
	tool Tool
	// mark finds text that only this tool writes.
	mark *regexp.Regexp
	read func(text string) (Output, error)
}

// formats are tried in order. hpcc's output holds HPL's and STREAM's, so it stands before them.
var formats = []format{
	{Fio, fioMark, readFio},
	{HPCC, hpccMark, readHPCC},
	{HPL, hplMark, readHPL},
	{STREAM, streamMark, readSTREAM},
	{Netperf, netperfMark, readNetperf},
	{Iperf3, iperf3Mark, readIperf3},
	{RedisBenchmark, redisMark, readRedis},
	{Iometer, iometerMark, readIometer},
	{PTDaemon, ptdaemonMark, readPTDaemon},
	{Redfish, redfishMark, readRedfish},
	{IPMItool, dcmiMark, readIPMItool},
	{Esxtop, esxtopMark, readEsxtop},
}

var (
	errTruncated = errors.New("the output is truncated")
	errNoResult  = errors.New("the output holds no result")
)

func truncated(how string, args ...any) error {
	return fmt.Errorf("%w: %s", errTruncated, fmt.Sprintf(how, args...))
}

// Tools lists the tools whose output is read.
func Tools() []Tool {
	tools := make([]Tool, len(formats))
	for i, f := range formats {
		tools[i] = f.tool
	}
	return tools
}

// Parse reads the output of any of the tools, which it tells by content. Its errors read well after a file's name.
func Parse(data []byte) (Output, error) { return parse(data, textfile.Encoding{}) }

func parse(data []byte, encoding textfile.Encoding) (Output, error) {
	text, err := decode(data, encoding)
	if err != nil {
		return Output{}, err
	}
	sample := ends(text)
	found := slices.DeleteFunc(slices.Clone(formats), func(f format) bool { return !f.mark.MatchString(sample) })
	if len(found) == 0 {
		return Output{}, whyUnread(sample)
	}
	out, err := found[0].parse(text)
	if err == nil && len(found) > 1 && out.Tool != HPCC {
		out.Notes = append(out.Notes, fmt.Sprintf("The file also seems to hold %s output, which is left out; "+
			"give each tool a file of its own.", found[1].tool))
	}
	return out, err
}

// The limits of a file. Only esxtop's output is not held whole.
const (
	largestFile   = 256 * textfile.MiB
	LargestEsxtop = 64 * textfile.GiB
)

// Read is Parse for a file in any encoding.
// It holds only a row at a time of esxtop's output, which can run to gigabytes.
func Read(file io.Reader, encoding textfile.Encoding) (Output, error) {
	const peek = 4096
	buffered := bufio.NewReaderSize(file, peek)
	head, err := buffered.Peek(peek)
	if err != nil && !errors.Is(err, io.EOF) {
		return Output{}, err
	}
	for lines, more := encoding.Lines(bytes.NewReader(head)), true; more; {
		more = lines.Scan() // It refuses a line that the head cuts within a character, which may still be the header.
		if isEsxtopHeader(lines.Bytes()) {
			rest := &io.LimitedReader{R: buffered, N: int64(LargestEsxtop) + 1}
			out, err := streamEsxtop(encoding.Lines(rest))
			if rest.N == 0 {
				return Output{}, LargestEsxtop.Exceeded()
			}
			if err == nil {
				out.Tool = Esxtop
			}
			return out, err
		}
	}
	data, err := textfile.ReadAll(buffered, largestFile)
	if errors.Is(err, textfile.ErrTooLarge) {
		return Output{}, fmt.Errorf("%w, which no tool's result is but esxtop's", err)
	} else if err != nil {
		return Output{}, err
	}
	return parse(data, encoding)
}

// ParseAs reads what a known tool wrote.
// Where that is no result, the error quotes the tool's last lines, which usually say why.
func ParseAs(tool Tool, data []byte) (Output, error) {
	i := slices.IndexFunc(formats, func(f format) bool { return f.tool == tool })
	if i < 0 {
		return Output{}, fmt.Errorf("unknown tool %q; the tools are %s", tool, toolNames())
	}
	// A tool may print a name in any encoding, or cut one within a character, and its figures still stand.
	text, err := decode(bytes.ToValidUTF8(data, []byte("\ufffd")), textfile.Encoding{})
	if err != nil {
		return Output{}, err
	}
	out, err := formats[i].parse(text)
	switch {
	case err != nil && !formats[i].mark.MatchString(text):
		err = fmt.Errorf("%s gave no result; its output ends with %s", tool, lastLines(text))
	case errors.Is(err, errTruncated), errors.Is(err, errNoResult):
		err = fmt.Errorf("%w; it ends with %s", err, lastLines(text))
	}
	return out, err
}

// ends drops the middle of a huge text, so that a file of another kind is refused at once.
func ends(text string) string {
	const each = 256 << 10
	if len(text) <= 2*each {
		return text
	}
	return text[:each] + "\n" + text[len(text)-each:]
}

func decode(data []byte, encoding textfile.Encoding) (string, error) {
	text, err := encoding.Decode(data)
	if err == nil && strings.TrimSpace(text) == "" {
		err = errors.New("the output is empty")
	}
	// Each of two joined files may have a mark, and text from a web page has no-break spaces.
	return strings.ReplaceAll(strings.ReplaceAll(text, "\ufeff", ""), "\u00a0", " "), err
}

func (f format) parse(text string) (Output, error) {
	out, err := f.read(text)
	if err != nil {
		return Output{}, err
	}
	out.Tool = f.tool
	return out, nil
}

func toolNames() string {
	var names []string
	for _, tool := range Tools() {
		names = append(names, string(tool))
	}
	return strings.Join(names[:len(names)-1], ", ") + " and " + names[len(names)-1]
}
