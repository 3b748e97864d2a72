package cli

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"tilemark/internal/judge/compare"
	"tilemark/internal/record"
	"tilemark/internal/report"
	"tilemark/internal/runfolder"
	"tilemark/internal/study"
)

func compareCommand() *cobra.Command {
	var flag formatFlag
	var marginFlag string
	cmd := &cobra.Command{
		Use:     "compare BASE CANDIDATE",
		Short:   "Compare two run folders: exit 1 for a regression, 0 if none is possible, and 3 if it cannot tell",
		Example: "  tilemark compare results/before results/after --margin 3%",
		Args:    cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			format, err := flag.format()
			if err != nil {
				return err
			}
			margin, err := study.ReadMargin("--margin", marginFlag)
			if err != nil {
				return badInput{err}
			}
			var sides [2]compare.Side
			for i, name := range sideNames(args[0], args[1]) {
				run, err := runfolder.Read(args[i])
				if err != nil {
					return err
				}
				sides[i] = compare.Side{Name: name, Summary: run.Summary, Partial: run.Partial}
			}
			comparison := compare.Runs(sides[0], sides[1], float64(margin))
			pair := report.Pair{Comparison: comparison, Base: sides[0].Summary, Other: sides[1].Summary}
			err = report.WriteComparison(cmd.OutOrStdout(), pair, format)
			return cmp.Or(err, error(exitFor(comparison.Gate.Verdict)))
		},
	}
	flag.register(cmd)
	cmd.Flags().StringVar(&marginFlag, "margin", study.DefaultMargin.String(),
		"the `CHANGE` within which two results count as the same")
	return cmd
}

// withCurrentGate compares the variants of an older release's run again, from its stored figures.
// The gate of that release may have passed a regression.
func withCurrentGate(s record.Summary) record.Summary {
	if s.Gate == nil || s.Setup.Version == "" || s.JudgedBy() >= record.CurrentRules {
		return s
	}
	stored := s.Gate.Verdict
	s = compare.Variants(s, s.Gate.Margin)
	if s.Gate.Verdict != stored {
		note := fmt.Sprintf("This version of tilemark has compared the variants again. "+
			"The gate in %s is that of the version that made the run, and says %q.", runfolder.SummaryFile, stored)
		s.Notes = append(slices.Clone(s.Notes), note)
	}
	return s
}

// sideNames names two runs after their folders, since their studies usually have the same name.
func sideNames(base, candidate string) [2]string {
	short := func(path string) string {
		if filepath.Base(path) == runfolder.SummaryFile {
			path = filepath.Dir(path)
		}
		if absolute, err := filepath.Abs(path); err == nil {
			path = absolute
		}
		return filepath.Base(path)
	}
	if short(base) == short(candidate) {
		return [2]string{"the baseline", "the candidate"}
	}
	return [2]string{short(base), short(candidate)}
}
