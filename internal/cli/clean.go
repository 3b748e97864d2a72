package cli

import (
	"fmt"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"tilemark/internal/run"
	"tilemark/internal/testbed"
)

func cleanCommand() *cobra.Command {
	var flags studyFlags
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "clean [STUDY]",
		Short: "Remove what dead runs left on a study's platform; the default is local",
		RunE: flags.command(func(cmd *cobra.Command, runner *run.Runner) error {
			ctx, stop := interruptible(cmd, warnOn(cmd.ErrOrStderr()))
			defer stop()
			verb := "Removed"
			if dryRun {
				verb = "Would remove"
			}
			out := cmd.OutOrStdout()
			cleaning := &testbed.Cleaning{DryRun: dryRun, Warn: warnOn(cmd.ErrOrStderr())}
			err := runner.Clean(ctx, cleaning)
			for _, r := range cleaning.Removed {
				line := fmt.Sprintf("%s %v", verb, r)
				if r.Run != "" {
					line += " of run " + string(r.Run)
				}
				fmt.Fprintln(out, line)
			}
			if len(cleaning.Removed) == 0 && err == nil {
				fmt.Fprintln(out, "Nothing to remove.")
			}
			if live := len(cleaning.Live); live > 0 {
				fmt.Fprintf(out, "Left %s alone.\n", english.Plural(live, "live run", ""))
			}
			return err
		}),
	}
	flags.register(cmd)
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "list what would be removed, and remove nothing")
	return cmd
}
