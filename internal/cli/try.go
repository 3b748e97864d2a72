package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"tilemark/internal/deploy"
	"tilemark/internal/run"
	"tilemark/internal/study"
	"tilemark/internal/testbed"
	"tilemark/internal/transcript"
	"tilemark/internal/workload"
)

func tryCommand() *cobra.Command {
	var flags studyFlags
	var variant string
	var full bool
	cmd := &cobra.Command{
		Use:     "try STUDY | URL",
		Short:   "Take one user through a study once, and show each request, reply and capture",
		Example: "  tilemark try my-site.yaml",
		RunE: flags.command(func(cmd *cobra.Command, runner *run.Runner) error {
			bed, err := testbedNamed(runner, variant)
			if err != nil {
				return err
			}
			return try(cmd, bed, transcript.New(cmd.OutOrStdout(), runner.Redact, full))
		}),
	}
	flags.register(cmd)
	cmd.Args = cobra.ExactArgs(1)
	cmd.Flags().StringVar(&variant, "variant", "", "try the variant `NAME`, and not the first")
	cmd.Flags().BoolVar(&full, "full", false, "show every header, and bodies as they are")
	return cmd
}

// testbedNamed returns that of a variant, or the first for no name.
func testbedNamed(runner *run.Runner, variant string) (*testbed.Testbed, error) {
	var names []string
	for _, bed := range runner.Testbeds {
		if variant == "" || bed.Variant.Name == variant {
			return bed, nil
		}
		names = append(names, bed.Variant.Name)
	}
	return nil, badInputf("the study has no variant %q%s", variant, study.Suggest(variant, names))
}

func try(cmd *cobra.Command, bed *testbed.Testbed, out *transcript.Transcript) error {
	if !bed.CanTry() {
		return badInputf(`try is for the http and app workloads, whose users a study describes; ` +
			`to check a built-in one, use "tilemark doctor"`)
	}
	ctx, stop := interruptible(cmd, warnOn(cmd.ErrOrStderr()))
	defer stop()
	if bed.HasNodes {
		fmt.Fprintln(cmd.ErrOrStderr(), "Starting the application.")
	}
	tried, err := run.Try(ctx, bed, out.Show)
	if err != nil {
		return err
	}
	if out.Failed() {
		byServer := func(a, b deploy.File) int { return cmp.Compare(a.Server, b.Server) }
		for _, file := range slices.SortedFunc(maps.Keys(tried.Files), byServer) {
			if file.Name == workload.OutputFile {
				out.ShowLog(string(file.Server), tried.Files[file])
			}
		}
	}
	if err := out.Close(); err != nil || !out.Failed() {
		return err
	}
	return exitMissed
}
