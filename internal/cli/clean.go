package cli

import (
	"fmt"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"tilemark/internal/testbed"
)

func cleanCommand() *cobra.Command {
	var flags studyFlags
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "clean [STUDY]",
		Short: "Remove what dead runs left on a study's platform; the default is local",
		RunE: func(cmd *cobra.Command, args []string) error {
			runner, err := flags.plan(cmd.Context(), args)
			if err != nil {
				return err
			}
			defer runner.Disconnect()
			ctx, stop := interruptible(cmd, warnOn(cmd.ErrOrStderr()))
			defer stop()
			verb := "Removed"
			if dryRun {
				verb = "Would remove"
			}
			out := cmd.OutOrStdout()
			warn := warnOn(cmd.ErrOrStderr())
			cleaning := &testbed.Cleaning{DryRun: dryRun, Warn: func(sentence string) { warn(runner.Redact(sentence)) }}
			err = runner.Clean(ctx, cleaning)
			for _, r := range cleaning.Removed {
				line := fmt.Sprintf("%s %v", verb, r)
				if r.Run != "" {
					line += " of run " + string(r.Run)
				}
				fmt.Fprintln(out, runner.Redact(line))
			}
			if len(cleaning.Removed) == 0 && err == nil {
				fmt.Fprintln(out, "Nothing to remove.")
			}
			if live := len(cleaning.Live); live > 0 {
				fmt.Fprintf(out, "Left %s alone.\n", english.Plural(live, "live run", ""))
			}
			return redact(err, runner)
		},
	}
	flags.register(cmd)
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "list what would be removed, and remove nothing")
	return cmd
}
