package cli

import (
	"fmt"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"tilemark/internal/harness"
)

func cleanCommand() *cobra.Command {
	var flags studyFlags
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "clean [STUDY]",
		Short: "Remove what dead runs left on a study's platform; the default is local",
		RunE: func(cmd *cobra.Command, args []string) error {
			plan, err := flags.plan(cmd.Context(), args)
			if err != nil {
				return err
			}
			ctx, stop := interruptible(cmd, warnOn(cmd.ErrOrStderr()))
			defer stop()
			resources, live, err := harness.Leftovers(ctx, plan.Platform)
			verb := "Would remove"
			if !dryRun {
				verb = "Removed"
				resources, err = harness.Clean(ctx, plan.Platform)
			}
			out := cmd.OutOrStdout()
			for _, r := range resources {
				fmt.Fprintf(out, "%s %s %s of run %s\n", verb, r.Kind, r.ID, r.Run)
			}
			if len(resources) == 0 && err == nil {
				fmt.Fprintln(out, "Nothing to remove.")
			}
			if live > 0 {
				fmt.Fprintf(out, "Left %s alone.\n", english.Plural(live, "live run", ""))
			}
			return err
		},
	}
	flags.register(cmd)
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "list what would be removed, and remove nothing")
	return cmd
}
