package cli

import (
	"bytes"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"tilemark/internal/report"
	"tilemark/internal/result"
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
			run, err := result.Read(args[0])
			if err != nil {
				return err
			}
			if format != report.JSON {
				run.Summary = withCurrentGate(run.Summary)
			}
			return report.Write(cmd.OutOrStdout(), run, format)
		},
	}
	flag.register(cmd)
	return cmd
}

// seal adds the report, and then the hashes of all files.
func seal(folder *result.Folder, run result.Run) error {
	var page bytes.Buffer
	if err := report.Write(&page, run, report.HTML); err != nil {
		return err
	}
	return errors.Join(folder.WriteReport(page.Bytes()), folder.Seal())
}
