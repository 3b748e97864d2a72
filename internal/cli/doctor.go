package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"tilemark/internal/harness"
	"tilemark/internal/platform"
	"tilemark/internal/report/phrase"
)

func doctorCommand() *cobra.Command {
	var flags studyFlags
	cmd := &cobra.Command{
		Use:   "doctor [STUDY]",
		Short: "Check the machine and the platform by the path that a run takes",
		RunE: func(cmd *cobra.Command, args []string) error {
			series, err := flags.plan(cmd.Context(), args)
			if err != nil {
				return err
			}
			defer series.Disconnect()
			ctx, stop := interruptible(cmd, warnOn(cmd.ErrOrStderr()))
			defer stop()
			healthy := true
			for _, plan := range series.Plans {
				healthy = examine(ctx, cmd.OutOrStdout(), plan) && healthy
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

// examine reports whether a run could go ahead, with the plan or without it.
func examine(ctx context.Context, out io.Writer, plan *harness.Plan) (healthy bool) {
	if plan.Variant.Name != "" {
		fmt.Fprintf(out, "Variant %s:\n", phrase.Line(plan.Variant.Name))
	}
	healthy = true
	say := func(f platform.Finding) {
		healthy = healthy && f.Severity != platform.Blocker
		fmt.Fprintf(out, "%-8s %s\n", f.Severity, plan.Redact(f.String()))
	}
	for _, finding := range plan.Check(ctx) {
		say(finding)
	}
	if healthy {
		for _, finding := range plan.CheckPower(ctx) {
			say(finding)
		}
	}
	switch {
	case healthy:
		rehearse(ctx, plan, say)
	case plan.Variant.Optional:
		say(platform.Warn(platform.System, "A run would leave this variant out.", ""))
		return true
	}
	if plan.Variant.Before != nil {
		say(platform.Warn(platform.System, "This was without the variant's \"before\" command, which only a run starts.", ""))
	}
	return healthy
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
	did := "Users connected"
	if plan.Jobs() != nil {
		did = "The nodes answered"
	}
	say(platform.Finef(platform.System, "%s in a rehearsal, and all that it made was removed again.", did))
}
