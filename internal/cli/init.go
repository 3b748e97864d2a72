package cli

import (
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"tilemark/internal/study"
)

func initCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "init [NAME]",
		Short:             "List the built-in studies, or print one to start from",
		Example:           "  tilemark init auction > my-study.yaml",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeStudies(cobra.ShellCompDirectiveNoFileComp),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
				for _, builtin := range study.Builtins() {
					fmt.Fprintf(table, "%s\t%s\n", builtin.Name, builtin.Summary)
				}
				return table.Flush()
			}
			var names []string
			for _, builtin := range study.Builtins() {
				if strings.EqualFold(builtin.Name, args[0]) {
					_, err := cmd.OutOrStdout().Write(builtin.Text)
					return err
				}
				names = append(names, builtin.Name)
			}
			return badInputf("there is no built-in study %q%s", args[0], study.Suggest(args[0], names))
		},
	}
}
