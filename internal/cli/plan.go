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
	"github.com/spf13/cobra"

	"tilemark/internal/node"
	"tilemark/internal/plan"
	"tilemark/internal/platform"
	"tilemark/internal/report/phrase"
	"tilemark/internal/run"
	"tilemark/internal/testbed"
)

func planCommand() *cobra.Command {
	var flags studyFlags
	cmd := &cobra.Command{
		Use:   "plan [STUDY]",
		Short: "Check a study as run would, and show its nodes, resources and duration",
		RunE: flags.command(func(cmd *cobra.Command, runner *run.Runner) error {
			var arms, warnings, text strings.Builder
			var blocked error
			for _, bed := range runner.Testbeds {
				blocked = errors.Join(blocked, checkArm(cmd.Context(), &arms, &warnings, bed))
			}
			rows, estimate := runner.Describe(cmd.Context())
			duration := "about " + phrase.Duration(estimate.Round(5*time.Second))
			writeRows(&text, append(rows, plan.Row{Name: "Duration", Text: duration}))
			if _, err := io.WriteString(cmd.OutOrStdout(), text.String()+arms.String()); err != nil {
				return err
			}
			fmt.Fprint(cmd.ErrOrStderr(), warnings.String())
			return blocked
		}),
	}
	flags.register(cmd)
	return cmd
}

// ceilingLookahead is how far "plan" and "doctor" look for a lack of room, as a multiple of a search's first load.
const ceilingLookahead = 200

// checkArm describes an arm, and returns what would stop its run.
func checkArm(ctx context.Context, text, warnings io.Writer, bed *testbed.Testbed) error {
	if bed.Variant.Name != "" {
		fmt.Fprintf(text, "\nVariant %s\n", phrase.Line(bed.Variant.Name))
	}
	if bed.Deferred() {
		describeArm(text, bed)
		fmt.Fprintln(text, "\nIts platform is checked after its \"before\" command, which only a run starts.")
		return nil
	}
	findings := bed.Check(ctx)
	blocked := bed.LeaveOut(testbed.Blocked(bed.HighestCertain, findings))
	if bed.LeftOut != "" {
		fmt.Fprintln(text, "Left out.", bed.LeftOut)
		return nil
	}
	describeArm(text, bed)
	if blocked == nil {
		if ceiling := bed.Ceiling(ctx, ceilingLookahead); ceiling != nil {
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

func writeRows(w io.Writer, rows []plan.Row) {
	const width = 10
	for _, row := range rows {
		fmt.Fprintf(w, "%-*s%s\n", width, row.Name, strings.ReplaceAll(row.Text, "\n", "\n"+strings.Repeat(" ", width)))
	}
}

func describeArm(w io.Writer, bed *testbed.Testbed) {
	writeRows(w, bed.Describe())
	fmt.Fprintf(w, "\nNodes, and what each needs for %v:\n", bed.HighestCertain)
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "  node\trole\tCPUs\tmemory limit\tmemory\tdisk\tdescriptors")
	demands := bed.Topology(bed.HighestCertain, bed.Facts()).Demands()
	for _, group := range groupAlike(demands) {
		describeNodes(table, group)
	}
	for _, colocated := range bed.ColocatedRoles() {
		fmt.Fprintf(table, "  in %s\t%s\t\t\t\t\t\n", colocated.With, colocated.Role)
	}
	if len(demands) > 2 {
		var total node.Needs
		for _, demand := range demands {
			total = total.Plus(demand.Needs)
		}
		fmt.Fprintf(table, "  all %s\t\t\t\t%s\n", humanize.Comma(int64(len(demands))), needsCells(total))
	}
	table.Flush()
}

// describeNodes writes the row of like nodes, with the most that any of them needs.
func describeNodes(table io.Writer, group []node.Demand) {
	first := group[0].Spec
	name := string(first.Name)
	if len(group) > 1 {
		name = fmt.Sprintf("%s to %s", name, group[len(group)-1].Spec.Name)
	}
	cpus := "the rest"
	if first.CPUs > 0 {
		cpus = fmt.Sprint(float64(first.CPUs))
	}
	var most node.Needs
	for _, one := range group {
		most.Descriptors = max(most.Descriptors, one.Needs.Descriptors)
		most.Memory = max(most.Memory, one.Needs.Memory)
		most.Disk = max(most.Disk, one.Needs.Disk)
	}
	fmt.Fprintf(table, "  %s\t%s\t%s\t%s\t%s\n", name, first.Role, cpus, sizeCell(first.Memory), needsCells(most))
}

func needsCells(n node.Needs) string {
	return fmt.Sprintf("%s\t%s\t%s", sizeCell(n.Memory), sizeCell(n.Disk), humanize.Comma(int64(n.Descriptors)))
}

// groupAlike groups demands by role and size, so that 500 tiles take a few lines.
func groupAlike(demands []node.Demand) (groups [][]node.Demand) {
	for _, d := range demands {
		i := slices.IndexFunc(groups, func(g []node.Demand) bool {
			first := g[0].Spec
			return first.Role == d.Spec.Role && first.CPUs == d.Spec.CPUs && first.Memory == d.Spec.Memory
		})
		if i < 0 {
			i = len(groups)
			groups = append(groups, nil)
		}
		groups[i] = append(groups[i], d)
	}
	return groups
}

func sizeCell(b node.Bytes) string {
	if b == 0 {
		return "-"
	}
	return b.String()
}
