package toolout

import (
	"errors"
	"fmt"
	"regexp"
)

// unreadForms are known, and give no figure. They are tried only on a file that has no tool's mark.
var unreadForms = []struct {
	mark   *regexp.Regexp
	reason string
}{
	{
		regexp.MustCompile(`(?m)^([345];fio-[^;]*|2);[^;\n]*(;[\d.]+){10}`),
		"fio's terse output is not read, since it does not tell a job's copies from its repeats; " +
			"run fio with --output-format=json",
	},
	{
		regexp.MustCompile(`(?m)^Client connecting to \S+, (TCP|UDP) port|^Server listening on (TCP|UDP) port`),
		"this is the output of iperf 2, and only iperf3's is read",
	},
	{
		regexp.MustCompile(`Server listening on \d+|Accepted connection from \S+, port \d+`),
		"the text of an iperf3 server is not read; import the client's output, or run the server with --json",
	},
	{
		regexp.MustCompile(`\A\s*(\d+ +){3,4}\d+\.\d\d +\d+\.\d\d\b`),
		"this looks like netperf's output with -P 0, which names neither the test nor the unit; run it without -P 0",
	},
	{
		regexp.MustCompile(`(?i)Access Specification Name.*\bIOps\b|\bIOps\b.*Access Specification Name`),
		"these look like Iometer's results with their columns changed; use the file as Iometer wrote it",
	},
}

var fioComplaint = regexp.MustCompile(`(?m)^fio: .*$`)

// whyUnread returns the reason for refusing a text that has no tool's mark.
func whyUnread(text string) error {
	for _, form := range unreadForms {
		if form.mark.MatchString(text) {
			return errors.New(form.reason)
		}
	}
	if line := fioComplaint.FindString(text); line != "" {
		return fmt.Errorf("fio failed: %s", quote(line))
	}
	return fmt.Errorf("unknown kind of file; the kinds that are read are the results of %s", toolNames())
}
