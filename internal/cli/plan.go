package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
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
			series, err := flags.plan(cmd.Context(), args)
			if err != nil {
				return err
			}
			defer series.Disconnect()
			var text, warnings strings.Builder
			var blocked error
			for _, plan := range series.Plans {
				blocked = errors.Join(blocked, checkPlan(cmd.Context(), &text, &warnings, plan))
			}
			if _, err := io.WriteString(cmd.OutOrStdout(), series.Redact(describeSeries(series)+text.String())); err != nil {
				return err
			}
			fmt.Fprint(cmd.ErrOrStderr(), series.Redact(warnings.String()))
			return redact(blocked, series)
		},
	}
	flags.register(cmd)
	return cmd
}

// farthestLook is how many times a search's first load plan and doctor look ahead for a want of room.
const farthestLook = 200

// checkPlan describes a plan, and returns what would stop its run.
func checkPlan(ctx context.Context, text, warnings io.Writer, plan *harness.Plan) error {
	if plan.Variant.Name != "" {
		fmt.Fprintf(text, "\nVariant %s\n", phrase.Line(plan.Variant.Name))
	}
	if plan.Deferred() {
		describePlan(text, plan)
		fmt.Fprintln(text, "\nIts platform is checked after its \"before\" command, which only a run starts.")
		return nil
	}
	findings := plan.Check(ctx)
	blocked := plan.LeaveOut(harness.Blocked(plan.KnownLevel(), findings))
	if plan.LeftOut != "" {
		fmt.Fprintln(text, "Left out.", plan.LeftOut)
		return nil
	}
	describePlan(text, plan)
	if blocked == nil {
		if ceiling := plan.Ceiling(ctx, farthestLook); ceiling != nil {
			fmt.Fprintf(text, "\n%v\n", ceiling)
		}
	}
	for _, finding := range findings {
		if finding.Severity == platform.Warning {
			fmt.Fprintln(warnings, "Warning:", finding)
		}
	}
	return blocked
}

func describeSeries(series *harness.Series) string {
	s := series.Plans[0].Study
	text := fmt.Sprintf("Study     %s, %s profile, seed %d\n", phrase.Line(s.Name), s.Profile, s.Seed)
	if len(series.Variants) > 0 {
		text += fmt.Sprintf("Repeats   %d of each variant, in rounds; margin %v\n", series.Repeat, series.Margin)
	} else if series.Repeat > 1 {
		text += fmt.Sprintf("Repeats   %d\n", series.Repeat)
	}
	return text + fmt.Sprintf("Duration  about %s\n", phrase.Duration(series.Estimate().Round(5*time.Second)))
}

func describePlan(w io.Writer, plan *harness.Plan) {
	s := plan.Study
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	instances := plan.Setup("").Instances
	fmt.Fprintf(table, "Workload\t%s, version %d", strings.TrimSpace(instances[0].Size+" "+instances[0].Workload), instances[0].Version)
	if instances[0].Stack != "" {
		fmt.Fprintf(table, ", %s stack", instances[0].Stack)
	}
	if instances[0].Stack != "embedded" && instances[0].Settings != "" {
		fmt.Fprintf(table, " (%s)", instances[0].Settings)
	}
	fmt.Fprintln(table)
	fmt.Fprintf(table, "Platform\t%s\n%s\n", s.Platform.Kind, describeWork(plan))
	fmt.Fprintf(table, "Steps\t%s\n", describeTiming(plan))
	table.Flush()

	fmt.Fprintf(w, "\nNodes, and what each needs for %v:\n", plan.KnownLevel())
	fmt.Fprintln(table, "  node\trole\tCPUs\tmemory limit\tmemory\tdisk\tdescriptors")
	demands := plan.Demands(plan.KnownLevel())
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
	for _, n := range s.Nodes {
		if n.With != "" {
			fmt.Fprintf(table, "  in %s\t%s\t\t\t\t\t\n", n.With, n.Role)
		}
	}
	if len(demands) > 2 {
		fmt.Fprintf(table, "  all %s\t\t\t\t%s\t%s\t%s\n", humanize.Comma(int64(len(demands))), size(total.Memory), size(total.Disk), humanize.Comma(int64(total.Descriptors)))
	}
	table.Flush()
}

func describeTiming(plan *harness.Plan) string {
	t, confirm := plan.TimingOf(record.Probe), plan.TimingOf(record.Confirm)
	text, confirmed := fmt.Sprintf("ramp %v, warm-up %v, window %v", t.Ramp, t.Warmup, t.Measure), confirm.Measure.String()
	if t.Passes > 0 {
		text, confirmed = "a first pass, then "+english.Plural(t.Passes, "measured pass", "measured passes"), english.Plural(confirm.Passes, "pass", "passes")
	}
	if plan.Search != nil {
		text += fmt.Sprintf("; confirmed by %d × %s", plan.Search.Confirmations, confirmed)
	}
	return text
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

// describeWork returns one row of the table.
func describeWork(plan *harness.Plan) string {
	var jobs []string
	for _, job := range plan.Jobs() {
		jobs = append(jobs, record.JobAt(job.Name, job.Point))
	}
	if jobs == nil {
		return "Load\t" + describeLoad(plan)
	}
	if plan.Jobs()[0].Point.Workers > 0 {
		return "Jobs\t" + strings.Join(jobs, "\n\t")
	}
	return "Jobs\t" + strings.Join(jobs, ", ")
}

func describeLoad(plan *harness.Plan) string {
	if c := plan.Search; c != nil {
		resolution := phrase.Percent(c.Resolution)
		if c.Axis == record.Tiles {
			resolution = "0.2 tile"
		}
		text := fmt.Sprintf("find the maximum to within %s, from %v", resolution, plan.FirstLevel())
		if c.Highest > 0 {
			text += fmt.Sprintf(" up to %v", c.Axis.At(c.Highest))
		}
		return text
	}
	var levels []string
	for _, tenant := range plan.Study.Tenants {
		levels = append(levels, fmt.Sprintf("%s: %s, %v", phrase.Line(tenant.Name), tenant.Workload.Kind, tenant.Load.Levels[0]))
	}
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
