package cli

import (
	"fmt"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"
)

func cleanCommand() *cobra.Command {
	var flags studyFlags
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "clean [STUDY]",
		Short: "Remove what dead runs left on a study's platform; the default is local",
		RunE: func(cmd *cobra.Command, args []string) error {
			series, err := flags.plan(cmd.Context(), args)
			if err != nil {
				return err
			}
			defer series.Disconnect()
			ctx, stop := interruptible(cmd, warnOn(cmd.ErrOrStderr()))
			defer stop()
			verb := "Removed"
			if dryRun {
				verb = "Would remove"
			}
			out := cmd.OutOrStdout()
			resources, live, err := series.Clean(ctx, dryRun, warnOn(cmd.ErrOrStderr()))
			for _, r := range resources {
				line := fmt.Sprintf("%s %v", verb, r)
				if r.Run != "" {
					line += " of run " + string(r.Run)
				}
				fmt.Fprintln(out, series.Redact(line))
			}
			if len(resources) == 0 && err == nil {
				fmt.Fprintln(out, "Nothing to remove.")
			}
			if live > 0 {
				fmt.Fprintf(out, "Left %s alone.\n", english.Plural(live, "live run", ""))
			}
			return redact(err, series)
		},
	}
	flags.register(cmd)
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "list what would be removed, and remove nothing")
	return cmd
}
