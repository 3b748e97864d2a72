package cli

import (
	"context"
	"fmt"
	"regexp"

	"github.com/spf13/cobra"

	"tilemark/internal/plan"
	"tilemark/internal/record"
	"tilemark/internal/run"
	"tilemark/internal/study"
)

// studyFlags are the flags that change a study.
type studyFlags struct {
	options  study.Options
	encoding encodingFlag
	// users, rate and duration are short for some of the sets.
	users, rate, duration string
}

func (f *studyFlags) register(cmd *cobra.Command) {
	cmd.Args = cobra.MaximumNArgs(1)
	cmd.ValidArgsFunction = completeStudies(cobra.ShellCompDirectiveDefault)
	cmd.Flags().StringArrayVar(&f.options.Sets, "set", nil,
		"set a dotted study key to a YAML value, as in `KEY=VALUE`; can be repeated")
	cmd.Flags().StringVar(&f.options.Profile, "profile", "",
		"the `PROFILE`: quick for a first look, standard for a result to publish")
	cmd.Flags().StringVar(&f.users, "users", "", "run `N` users, in place of the study's load")
	cmd.Flags().StringVar(&f.rate, "rate", "", "start `N` operations a second, in place of the study's load")
	cmd.Flags().StringVar(&f.duration, "duration", "", "measure each step for `TIME`, such as 30s")
	f.encoding.register(cmd, "the study file")
	completeFlag(cmd, "profile", string(record.Quick), string(record.Standard))
}

// command returns the body of a command that works on a study. The study's secrets are removed from all that it
// prints, and from its error.
func (f *studyFlags) command(body func(*cobra.Command, *run.Runner) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		runner, err := f.plan(cmd.Context(), args)
		if err != nil {
			return err
		}
		defer runner.Disconnect()
		cmd.SetOut(runner.Console(cmd.OutOrStdout()))
		cmd.SetErr(runner.Console(cmd.ErrOrStderr()))
		return runner.Printable(body(cmd, runner))
	}
}

// plan reads the study that the arguments name, or else the built-in default.
func (f *studyFlags) plan(ctx context.Context, args []string) (*run.Runner, error) {
	name := ""
	if len(args) > 0 {
		name = args[0]
		if name == "" {
			return nil, badInputf("the study's name is empty")
		}
	}
	var err error
	f.options.Encoding, err = f.encoding.lookup()
	if err != nil {
		return nil, err
	}
	source, err := study.Locate(name)
	if err != nil {
		return nil, badInput{err}
	}
	options := f.options
	short, err := f.shortSets()
	if err != nil {
		return nil, err
	}
	options.Sets = append(short, options.Sets...)
	return planOf(ctx, source, options)
}

// amount is a number as a study writes one, such as 100, 2.5 or 10k. The study checks its range.
var amount = regexp.MustCompile(`^\d[\d_]*(\.\d+)?[kM]?$`)

// shortSets returns what --users, --rate and --duration stand for.
func (f *studyFlags) shortSets() (sets []string, _ error) {
	if f.users != "" && f.rate != "" {
		return nil, badInputf("--users and --rate are two kinds of load; give one of them")
	}
	for axis, value := range map[record.Axis]string{record.Users: f.users, record.Rate: f.rate} {
		if value == "" {
			continue
		}
		if !amount.MatchString(value) {
			return nil, badInputf("--%s must be a number such as 100, not %q", axis, value)
		}
		sets = append(sets, fmt.Sprintf("load={%s: %s}", axis, value))
	}
	if f.duration == "" {
		return sets, nil
	}
	window, err := study.ReadWindow("--duration", f.duration)
	if err != nil {
		return nil, badInput{err}
	}
	return append(sets, "timing.measure="+window.String()), nil
}

func planOf(ctx context.Context, source study.Source, options study.Options) (*run.Runner, error) {
	experiment, err := plan.Compile(source, options, kinds)
	if err != nil {
		return nil, err
	}
	return run.New(ctx, experiment), nil
}

func completeStudies(directive cobra.ShellCompDirective) cobra.CompletionFunc {
	var names []cobra.Completion
	for _, builtin := range study.Builtins() {
		names = append(names, cobra.CompletionWithDesc(builtin.Name, builtin.Summary))
	}
	return cobra.FixedCompletions(names, directive)
}

func completeFlag(cmd *cobra.Command, flag string, values ...string) {
	// This fails only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp))
}
