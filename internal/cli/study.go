package cli

import (
	"context"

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
}

func (f *studyFlags) register(cmd *cobra.Command) {
	cmd.Args = cobra.MaximumNArgs(1)
	cmd.ValidArgsFunction = completeStudies(cobra.ShellCompDirectiveDefault)
	cmd.Flags().StringArrayVar(&f.options.Sets, "set", nil,
		"set a dotted study key to a YAML value, as in `KEY=VALUE`; can be repeated")
	cmd.Flags().StringVar(&f.options.Profile, "profile", "",
		"the `PROFILE`: quick for a first look, standard for a result to publish")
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
	return planOf(ctx, source, f.options)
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
