package cli

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"tilemark/internal/judge/verify"
	"tilemark/internal/report/phrase"
	"tilemark/internal/runfolder"
)

func verifyCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "verify DIR",
		Short: "Draw a result again from its records, and say whether it follows the standard rules",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			run, err := runfolder.Read(args[0])
			if err != nil {
				return err
			}
			if run.Dir == "" {
				return badInputf("%s is a summary without its run folder, which has the records", args[0])
			}
			outcome := verify.Run(run)
			code, heading, findings := classify(outcome, run.Sealed())
			var text strings.Builder
			fmt.Fprintln(&text, heading)
			for _, finding := range findings {
				fmt.Fprintln(&text, "  -", phrase.Line(finding))
			}
			fmt.Fprintf(&text, "\nChecked %s against their hashes, and drew %s again.\n",
				english.Plural(outcome.Files, "file", ""), english.Plural(outcome.Steps, "step", ""))
			if outcome.Jobs > 0 {
				fmt.Fprintln(&text, "The figures of jobs are their tools' own, and are checked only by the hashes.")
			}
			if _, err := fmt.Fprint(cmd.OutOrStdout(), text.String()); err != nil {
				return err
			}
			return code
		},
	}
}

// classify returns the exit code and the heading of a verification, and the findings to list under that heading.
func classify(outcome verify.Outcome, sealed bool) (code exitCode, heading string, findings []string) {
	switch {
	case len(outcome.Disagreements) > 0:
		return exitMissed, "FAILED  The result does not agree with its records.", outcome.Disagreements
	case len(outcome.Rejudged) > 0:
		heading = "JUDGED OTHERWISE  The measurements agree with their records, " +
			"but another version's rules judged them. Run the study again."
		return exitInvalid, heading, outcome.Rejudged
	case !sealed:
		heading = "NOT STANDARD  The run has no hashes, " +
			"so only the figures that can be drawn again were checked. They agree."
		return exitInvalid, heading, outcome.Departures
	case len(outcome.Departures) > 0:
		heading = "NOT STANDARD  The result agrees with its records, but departs from the standard rules."
		return exitInvalid, heading, outcome.Departures
	}
	return exitPass, "VERIFIED  The result agrees with its records, and follows the standard rules.", nil
}
