package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"tilemark/internal/harness"
	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/record"
	"tilemark/internal/report/phrase"
)

func planCommand() *cobra.Command {
	var flags studyFlags
	cmd := &cobra.Command{
		Use:   "plan [STUDY]",
		Short: "Check a study as run would, and show its nodes, resources and duration",
		RunE: func(cmd *cobra.Command, args []string) error {
			plan, err := flags.plan(cmd.Context(), args)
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
					fmt.Fprintln(cmd.ErrOrStderr(), "Warning:", plan.Redact(finding.String()))
				}
			}
			return redact(blocked, plan)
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
	instances := plan.Setup("").Instances
	fmt.Fprintf(table, "Workload\t%s, version %d", strings.TrimSpace(instances[0].Size+" "+instances[0].Workload), instances[0].Version)
	if instances[0].Stack != "" {
		fmt.Fprintf(table, ", %s stack", instances[0].Stack)
	}
	fmt.Fprintln(table)
	fmt.Fprintf(table, "Platform\t%s\nLoad\t%s\n", s.Platform.Kind, describeLoad(plan))
	fmt.Fprintf(table, "Steps\tramp %v, warm-up %v, window %v", s.Timing.Ramp, s.Timing.Warmup, s.Timing.Measure)
	if plan.Search != nil {
		fmt.Fprintf(table, "; confirmed by %d × %v", plan.Search.Confirmations, s.Timing.Confirm)
	}
	fmt.Fprintf(table, "\nDuration\tabout %s\n", phrase.Duration(plan.Estimate().Round(5*time.Second)))
	table.Flush()

	fmt.Fprintf(w, "\nNodes, and what each needs at %v:\n", plan.KnownLoad())
	fmt.Fprintln(table, "  node\trole\tCPUs\tmemory limit\tmemory\tdisk\tdescriptors")
	demands := plan.Demands(plan.KnownLoad())
	var total node.Needs
	for _, like := range alike(demands) {
		d, name, cpus := like[0], string(like[0].Spec.Name), "the rest"
		if len(like) > 1 {
			name = fmt.Sprintf("%s to %s", name, like[len(like)-1].Spec.Name)
		}
		if d.Spec.CPUs > 0 {
			cpus = fmt.Sprint(float64(d.Spec.CPUs))
		}
		var most node.Needs
		for _, one := range like {
			total = total.Plus(one.Needs)
			most = node.Needs{Descriptors: max(most.Descriptors, one.Needs.Descriptors), Memory: max(most.Memory, one.Needs.Memory), Disk: max(most.Disk, one.Needs.Disk)}
		}
		fmt.Fprintf(table, "  %s\t%s\t%s\t%s\t%s\t%s\t%s\n", name, d.Spec.Role, cpus,
			size(d.Spec.Memory), size(most.Memory), size(most.Disk), humanize.Comma(int64(most.Descriptors)))
	}
	if len(demands) > 2 {
		fmt.Fprintf(table, "  all %s\t\t\t\t%s\t%s\t%s\n", humanize.Comma(int64(len(demands))), size(total.Memory), size(total.Disk), humanize.Comma(int64(total.Descriptors)))
	}
	table.Flush()
}

// alike groups demands by role, so that 500 tiles take a few lines.
func alike(demands []node.Demand) (groups [][]node.Demand) {
	for _, d := range demands {
		i := slices.IndexFunc(groups, func(g []node.Demand) bool { return g[0].Spec.Role == d.Spec.Role })
		if i < 0 {
			i, groups = len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], d)
	}
	return groups
}

func describeLoad(plan *harness.Plan) string {
	if c := plan.Search; c != nil {
		resolution := phrase.Percent(c.Resolution)
		if c.Axis == record.Tiles {
			resolution = "0.2 tile"
		}
		text := fmt.Sprintf("find the maximum to within %s, from %v", resolution, plan.FirstLoad())
		if c.Highest > 0 {
			text += fmt.Sprintf(" up to %v", c.Axis.At(c.Highest))
		}
		return text
	}
	var levels []string
	if sizes := plan.Study.Scale.Sizes; len(sizes) > 0 {
		for _, size := range sizes {
			levels = append(levels, size.String())
		}
		return fmt.Sprintf("%v for each of %s", plan.Study.Load.Levels[0], strings.Join(levels, "; "))
	}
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
