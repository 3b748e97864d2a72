package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"tilemark/internal/report"
	"tilemark/internal/result"
	"tilemark/internal/study"
)

func reportCommand() *cobra.Command {
	var formats []string
	for _, format := range report.Formats() {
		formats = append(formats, string(format))
	}
	var format string
	cmd := &cobra.Command{
		Use:   "report DIR",
		Short: "Print the report of a run folder, finished or not",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if format = strings.ToLower(format); !slices.Contains(formats, format) {
				return badInputf("unknown format %q%s", format, study.Suggest(format, formats))
			}
			run, err := result.Read(args[0])
			if err != nil {
				return err
			}
			return report.Write(cmd.OutOrStdout(), run, report.Format(format))
		},
	}
	cmd.Flags().StringVar(&format, "format", string(report.Text), "the `FORMAT`: "+strings.Join(formats, ", "))
	completeFlag(cmd, "format", formats...)
	return cmd
}
