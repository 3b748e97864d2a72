package cli

import (
	"bytes"
	"cmp"
	"io"
	"os"

	"github.com/spf13/cobra"

	"tilemark/internal/agent"
	"tilemark/internal/platform"
	"tilemark/internal/platform/docker"
	"tilemark/internal/platform/local"
	"tilemark/internal/platform/ssh"
)

// hidden returns a command that only a platform starts.
func hidden(use, short string, run func(*cobra.Command) error) *cobra.Command {
	return &cobra.Command{
		Use:    use,
		Short:  short,
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE:   func(cmd *cobra.Command, _ []string) error { return run(cmd) },
	}
}

func agentCommand() *cobra.Command {
	var identity string
	cmd := hidden("agent", "Act as a node or a driver of a run", func(cmd *cobra.Command) error {
		parent := cmd.InOrStdin()
		if identity != "" {
			line, err := os.ReadFile(identity)
			removeErr := os.Remove(identity)
			if err := cmp.Or(err, removeErr); err != nil {
				return err
			}
			endless, _ := io.Pipe() // the agent ends with its input, so that must never end
			parent = io.MultiReader(bytes.NewReader(line), endless)
		}
		return agent.Main(parent, cmd.OutOrStdout(), cmd.ErrOrStderr(), kinds.Workloads)
	})
	cmd.Flags().StringVar(&identity, "identity", "",
		"take the identity from `FILE`, which is then removed, and run until killed")
	return cmd
}

func hostCommand() *cobra.Command {
	return hidden("host", "Offer this machine to a controller at the other end of ssh", func(cmd *cobra.Command) error {
		ctx, stop := interruptible(cmd, func(string) {})
		defer stop()
		return ssh.Serve(ctx, cmd.InOrStdin(), cmd.OutOrStdout(), func(setup ssh.Setup) platform.Platform {
			return local.NewAt(local.Settings{Datastores: setup.Datastores}, setup.Bind)
		})
	})
}

func keepCommand() *cobra.Command {
	return hidden("keep", "Stand for a run's lease in a container", func(cmd *cobra.Command) error {
		return docker.Keep(cmd.InOrStdin(), cmd.OutOrStdout())
	})
}
