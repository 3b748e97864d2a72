package cli

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"tilemark/internal/record"
	"tilemark/internal/report"
	"tilemark/internal/runfolder"
)

// formatFlag is the --format of every command that prints a report.
type formatFlag struct{ given string }

func (f *formatFlag) register(cmd *cobra.Command) {
	var formats []string
	for _, format := range report.Formats() {
		formats = append(formats, string(format))
	}
	cmd.Flags().StringVar(&f.given, "format", string(report.Text), "the `FORMAT`: "+strings.Join(formats, ", "))
	completeFlag(cmd, "format", formats...)
}

func (f *formatFlag) format() (format report.Format, err error) {
	if err := oneOf("--format", f.given, report.Formats(), &format); err != nil {
		return format, badInput{err}
	}
	return format, nil
}

func reportCommand() *cobra.Command {
	var flag formatFlag
	cmd := &cobra.Command{
		Use:   "report DIR",
		Short: "Print the report of a run folder, finished or not",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			format, err := flag.format()
			if err != nil {
				return err
			}
			run, err := runfolder.Read(args[0])
			if err != nil {
				return err
			}
			if format != report.JSON {
				run.Summary = withRulesNoted(withCurrentGate(run.Summary))
			}
			return report.Write(cmd.OutOrStdout(), run, format)
		},
	}
	flag.register(cmd)
	return cmd
}

// seal writes the HTML report to a run folder, and then the hashes of all its files.
func seal(folder *runfolder.Folder, run runfolder.Run) error {
	var page bytes.Buffer
	if err := report.Write(&page, run, report.HTML); err != nil {
		return err
	}
	return errors.Join(folder.WriteReport(page.Bytes()), folder.Seal())
}

// withRulesNoted says, beside its verdict, that a result was judged by an older version's rules.
func withRulesNoted(s record.Summary) record.Summary {
	if len(s.Steps) > 0 && s.JudgedBy() < record.CurrentRules {
		s.Reasons = append(slices.Clone(s.Reasons), "An older version's rules judged this. "+
			`"tilemark verify" names each step that today's rules judge otherwise.`)
	}
	return s
}
