package cli

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"tilemark/internal/harness"
	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/report/phrase"
)

func planCommand() *cobra.Command {
	var flags studyFlags
	cmd := &cobra.Command{
		Use:   "plan [STUDY]",
		Short: "Check a study as run would, and show its nodes, resources and duration",
		RunE: func(cmd *cobra.Command, args []string) error {
			plan, err := flags.plan(args)
			if err != nil {
				return err
			}
			var text strings.Builder
			describePlan(&text, plan)
			findings := plan.Check(cmd.Context())
			blocked := harness.Blocked(plan.KnownLoad(), findings)
			if ceiling := plan.Ceiling(cmd.Context(), farthestLook); blocked == nil && ceiling != nil {
				fmt.Fprintf(&text, "\n%v\n", ceiling)
			}
			if _, err := io.WriteString(cmd.OutOrStdout(), plan.Redact(text.String())); err != nil {
				return err
			}
			for _, finding := range findings {
				if finding.Severity == platform.Warning {
					fmt.Fprintln(cmd.ErrOrStderr(), "Warning:", finding)
				}
			}
			return blocked
		},
	}
	flags.register(cmd)
	return cmd
}

// farthestLook is how many times a search's first load plan and doctor look ahead for a want of room.
const farthestLook = 200

func describePlan(w io.Writer, plan *harness.Plan) {
	s := plan.Study
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "Study\t%s, %s profile, seed %d\n", phrase.Line(s.Name), s.Profile, s.Seed)
	for _, instance := range plan.Setup("").Instances {
		fmt.Fprintf(table, "Workload\t%s, version %d", instance.Workload, instance.Version)
		if instance.Stack != "" {
			fmt.Fprintf(table, ", %s stack", instance.Stack)
		}
		fmt.Fprintln(table)
	}
	fmt.Fprintf(table, "Platform\t%s\nLoad\t%s\n", s.Platform.Kind, describeLoad(plan))
	fmt.Fprintf(table, "Steps\tramp %v, warm-up %v, window %v", s.Timing.Ramp, s.Timing.Warmup, s.Timing.Measure)
	if plan.Search != nil {
		fmt.Fprintf(table, "; confirmed by %d × %v", plan.Search.Confirmations, s.Timing.Confirm)
	}
	fmt.Fprintf(table, "\nDuration\tabout %s\n", phrase.Duration(plan.Estimate().Round(5*time.Second)))
	table.Flush()

	fmt.Fprintf(w, "\nNodes, and what they need at %v:\n", plan.KnownLoad())
	fmt.Fprintln(table, "  node\trole\tCPUs\tmemory limit\tmemory\tdisk\tdescriptors")
	for _, d := range plan.Demands(plan.KnownLoad()) {
		cpus := "the rest"
		if d.Spec.CPUs > 0 {
			cpus = fmt.Sprint(float64(d.Spec.CPUs))
		}
		fmt.Fprintf(table, "  %s\t%s\t%s\t%s\t%s\t%s\t%s\n", d.Spec.Name, d.Spec.Role, cpus,
			size(d.Spec.Memory), size(d.Needs.Memory), size(d.Needs.Disk), humanize.Comma(int64(d.Needs.Descriptors)))
	}
	table.Flush()
}

func describeLoad(plan *harness.Plan) string {
	if c := plan.Search; c != nil {
		text := fmt.Sprintf("find the maximum to within %s, from %v", phrase.Percent(c.Resolution), plan.FirstLoad())
		if c.Highest > 0 {
			text += fmt.Sprintf(" up to %v", c.Axis.At(c.Highest))
		}
		return text
	}
	var levels []string
	for _, load := range plan.Study.Load.Levels {
		levels = append(levels, load.String())
	}
	for _, leg := range plan.Study.Load.Path {
		levels = append(levels, fmt.Sprintf("%v for %v", leg.Load, leg.For))
	}
	return strings.Join(levels, "; ")
}

func size(b node.Bytes) string {
	if b == 0 {
		return "-"
	}
	return b.String()
}
