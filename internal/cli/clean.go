package cli

import (
	"errors"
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
				var left error
				verb = "Removed"
				resources, left = harness.Destroy(ctx, plan.Platform, resources)
				err = errors.Join(err, left)
			}
			out := cmd.OutOrStdout()
			for _, r := range resources {
				fmt.Fprintln(out, plan.Redact(fmt.Sprintf("%s %v of run %s", verb, r, r.Run)))
			}
			if len(resources) == 0 && err == nil {
				fmt.Fprintln(out, "Nothing to remove.")
			}
			if live > 0 {
				fmt.Fprintf(out, "Left %s alone.\n", english.Plural(live, "live run", ""))
			}
			return redact(err, plan)
		},
	}
	flags.register(cmd)
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "list what would be removed, and remove nothing")
	return cmd
}
