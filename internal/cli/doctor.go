package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"tilemark/internal/harness"
	"tilemark/internal/platform"
)

func doctorCommand() *cobra.Command {
	var flags studyFlags
	cmd := &cobra.Command{
		Use:   "doctor [STUDY]",
		Short: "Check the machine and the platform by the path that a run takes",
		RunE: func(cmd *cobra.Command, args []string) error {
			plan, err := flags.plan(cmd.Context(), args)
			if err != nil {
				return err
			}
			ctx, stop := interruptible(cmd, warnOn(cmd.ErrOrStderr()))
			defer stop()
			healthy := true
			say := func(f platform.Finding) {
				healthy = healthy && f.Severity != platform.Blocker
				fmt.Fprintf(cmd.OutOrStdout(), "%-8s %s\n", f.Severity, plan.Redact(f.String()))
			}
			for _, finding := range plan.Check(ctx) {
				say(finding)
			}
			if healthy {
				rehearse(ctx, plan, say)
			}
			switch {
			case ctx.Err() != nil:
				return exitInterrupted
			case !healthy:
				return exitFault
			default:
				return nil
			}
		},
	}
	flags.register(cmd)
	return cmd
}

func rehearse(ctx context.Context, plan *harness.Plan, say func(platform.Finding)) {
	if ceiling := plan.Ceiling(ctx, farthestLook); ceiling != nil {
		say(platform.Finding{Severity: platform.Fine, Seen: ceiling.String()})
	}
	rehearsal, err := harness.Rehearse(ctx, plan)
	if ctx.Err() != nil {
		return
	}
	if err != nil {
		say(platform.Finding{Severity: platform.Blocker, Seen: "A rehearsal failed: " + err.Error()})
		return
	}
	for _, n := range rehearsal.Nodes {
		say(platform.Finding{Severity: platform.Fine, Seen: fmt.Sprintf("Started %s: %s.", n.Name, n.Held)})
	}
	for _, op := range rehearsal.Infra {
		if op.Failure != "" {
			say(platform.Block(platform.System, fmt.Sprintf("The %s of %s failed: %s.", op.Kind, op.Node, op.Failure), ""))
		} else {
			say(platform.Finef(platform.System, "The %s of %s took %.1f s.", op.Kind, op.Node, op.Seconds))
		}
	}
	if rehearsal.NoScore != "" {
		say(platform.Finef(platform.System, "%s", rehearsal.NoScore))
	}
	say(platform.Finding{Severity: platform.Fine, Seen: "Users connected in a rehearsal, and all that it made was removed again."})
}
