package cli

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"tilemark/internal/platform"
	"tilemark/internal/report/phrase"
	"tilemark/internal/run"
	"tilemark/internal/testbed"
)

func doctorCommand() *cobra.Command {
	var flags studyFlags
	cmd := &cobra.Command{
		Use:   "doctor [STUDY]",
		Short: "Check the machine and the platform by the path that a run takes",
		RunE: flags.command(func(cmd *cobra.Command, runner *run.Runner) error {
			ctx, stop := interruptible(cmd, warnOn(cmd.ErrOrStderr()))
			defer stop()
			healthy := true
			for _, bed := range runner.Testbeds {
				healthy = checkTestbed(ctx, cmd.OutOrStdout(), bed) && healthy
			}
			switch {
			case ctx.Err() != nil:
				return exitInterrupted
			case !healthy:
				return exitFault
			default:
				return nil
			}
		}),
	}
	flags.register(cmd)
	return cmd
}

// checkTestbed checks a testbed and prints the findings. It reports whether a run could go ahead,
// if need be by leaving out an optional variant.
func checkTestbed(ctx context.Context, out io.Writer, bed *testbed.Testbed) (healthy bool) {
	if bed.Variant.Name != "" {
		fmt.Fprintf(out, "Variant %s:\n", phrase.Line(bed.Variant.Name))
	}
	healthy = true
	say := func(f platform.Finding) {
		healthy = healthy && f.Severity != platform.Blocker
		fmt.Fprintf(out, "%-8s %s\n", f.Severity, f)
	}
	for _, finding := range bed.Check(ctx) {
		say(finding)
	}
	if healthy {
		for _, finding := range bed.CheckPower(ctx) {
			say(finding)
		}
	}
	switch {
	case healthy:
		rehearse(ctx, bed, say)
	case bed.Variant.Optional:
		say(platform.Warn(platform.System, "A run would leave this variant out.", ""))
		return true
	}
	if bed.Variant.Before != nil {
		const caveat = `This was without the variant's "before" command, which only a run starts.`
		say(platform.Warn(platform.System, caveat, ""))
	}
	return healthy
}

func rehearse(ctx context.Context, bed *testbed.Testbed, say func(platform.Finding)) {
	if ceiling := bed.Ceiling(ctx, ceilingLookahead); ceiling != nil {
		say(platform.Finding{Severity: platform.OK, Message: ceiling.String()})
	}
	rehearsal, err := run.Rehearse(ctx, bed)
	if ctx.Err() != nil {
		return
	}
	if err != nil {
		say(platform.Finding{Severity: platform.Blocker, Message: "A rehearsal failed: " + err.Error()})
		return
	}
	for _, n := range rehearsal.Nodes {
		message := strings.TrimSuffix(fmt.Sprintf("Started %s: %s", n.Name, n.Held), ": ") + "."
		say(platform.Finding{Severity: platform.OK, Message: message})
	}
	for _, op := range rehearsal.Infra {
		if op.Failure != "" {
			message := fmt.Sprintf("The %s of %s failed: %s.", op.Kind, op.Node, op.Failure)
			say(platform.Block(platform.System, message, ""))
		} else {
			say(platform.OKf(platform.System, "The %s of %s took %.1f s.", op.Kind, op.Node, op.Seconds))
		}
	}
	for _, note := range rehearsal.Notes {
		say(platform.OKf(platform.System, "%s", note))
	}
	did := "Users connected"
	if !rehearsal.UsersConnected {
		did = "The nodes answered"
	}
	say(platform.OKf(platform.System, "%s in a rehearsal, and all that it made was removed again.", did))
}
