// Package cli is the command line: commands, flags and exit codes.
package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"tilemark/internal/platform"
)

// Commands returns the tree of commands.
func Commands() *cobra.Command {
	root := &cobra.Command{
		Use:   "tilemark",
		Short: "Measure how much a virtualization or container platform carries",
		Long: "tilemark deploys a realistic application, simulates its users, and adds load until\n" +
			"response times miss their limits. Start with \"tilemark run\".",
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(
		runCommand(), planCommand(), tryCommand(), initCommand(), convertCommand(),
		reportCommand(), compareCommand(), importCommand(), verifyCommand(),
		cleanCommand(), doctorCommand(), serveCommand(), imageCommand(), filterCommand(), schemaCommand(),
		versionCommand(), agentCommand(), hostCommand(), keepCommand(),
	)
	root.SetVersionTemplate("tilemark {{.Version}}\n")
	return root
}

// Main runs one command, and returns the process's exit code.
func Main(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := Commands()
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)

	// Left to itself, a command that only holds others answers a misspelt one with its help, and exit 0.
	root.InitDefaultCompletionCmd()
	for _, group := range root.Commands() {
		if !group.Runnable() {
			group.Args = cobra.NoArgs
			group.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
		}
	}

	// Whatever goes wrong before a command's own code is reached is a fault of usage.
	understood := false
	root.PersistentPreRun = func(*cobra.Command, []string) { understood = true }
	command, err := root.ExecuteContextC(platform.WithWaitNotices(context.Background(), warnOn(stderr)))
	if err != nil && !understood {
		err = badInputf("%w\nRun \"%s --help\" for usage.", err, command.CommandPath())
	}
	return int(printError(stderr, err))
}

// interruptible returns a context that the first SIGINT, SIGTERM or SIGHUP ends,
// so that the command can clean up. A second SIGINT quits at once.
func interruptible(cmd *cobra.Command, warn func(string)) (ctx context.Context, stop func()) {
	ctx, cancel := context.WithCancel(cmd.Context())
	signals := make(chan os.Signal, 2)
	done := make(chan struct{})
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	// A closed pipe on standard output or error must not end the process before it has cleaned up.
	signal.Ignore(syscall.SIGPIPE)
	go func() {
		for {
			select {
			case s := <-signals:
				if ctx.Err() == nil {
					cancel()
					warn("Interrupted: cleaning up. Interrupt again to quit at once.")
				} else if s == os.Interrupt {
					warn("Quitting. Run \"tilemark clean\" to remove what is left.")
					os.Exit(int(exitInterrupted))
				}
			case <-done:
				return
			}
		}
	}()
	return ctx, func() {
		signal.Stop(signals)
		close(done)
		cancel()
	}
}

func warnOn(w io.Writer) func(string) { return func(sentence string) { fmt.Fprintln(w, sentence) } }
