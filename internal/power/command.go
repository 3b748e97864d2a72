package power

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"tilemark/internal/record"
	"tilemark/internal/study"
	"tilemark/internal/support/child"
)

func decodeCommand(at study.Section, keys *common) opener {
	given := struct {
		common
		Words []string `study:"command,required"`
	}{common: *keys}
	at.Decode(&given)
	*keys = given.common
	words := at.Key("command")
	for i := range given.Words {
		word := words.Index(i)
		switch {
		case variable.MatchString(word.Written()):
			word.Faultf("a variable would show in the list of processes; " +
				"the command inherits the environment, so let it read the variable itself")
		case i == 0 && !words.IsList() && strings.Contains(given.Words[0], " "):
			word.Faultf("%s must be a list of words, such as [sh, -c, 'read-pdu 3']", words)
		case i == 0 && strings.Contains(given.Words[0], "/"):
			given.Words[0], _ = word.Path()
		}
	}
	return func(c Config, _ func(Config) (Files, error)) (instrument, error) {
		if _, err := exec.LookPath(given.Words[0]); err != nil {
			return nil, err
		}
		return poll(c, command(given.Words)), nil
	}
}

var (
	variable  = regexp.MustCompile(`(^|[^$])\$\{`)
	wattsLine = regexp.MustCompile(`(?im)^[ \t]*([-+]?\d+(?:\.\d*)?(?:e[-+]?\d+)?)[ \t]*(?:W|Watts?)?[ \t\r]*$`)
)

// command is run for each reading.
type command []string

func (c command) origin() origin {
	return origin{source: "the output of " + filepath.Base(c[0]), place: fmt.Sprintf("%q", []string(c))}
}

func (c command) read(ctx context.Context) (record.Reading, error) {
	output, err := child.Run(ctx, child.Command{Words: c, Apart: true})
	if err != nil {
		return record.Reading{}, err
	}
	lines := wattsLine.FindAllSubmatch(output, 2)
	if len(lines) != 1 {
		return record.Reading{}, fmt.Errorf("it should print one line that is a number of watts, "+
			"such as 231.5, and printed: %s",
			output[:min(len(output), 4096)])
	}
	number, err := strconv.ParseFloat(string(lines[0][1]), 64)
	return watts(record.Watts(number), err)
}
