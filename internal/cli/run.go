package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"tilemark/internal/live/exporter"
	"tilemark/internal/live/progress"
	"tilemark/internal/record"
	"tilemark/internal/report"
	"tilemark/internal/run"
	"tilemark/internal/runfolder"
	"tilemark/internal/study"
)

// runFlags are the flags of "run".
type runFlags struct {
	studyFlags
	out, resume, metrics string
	gate                 bool
}

func runCommand() *cobra.Command {
	var flags runFlags
	cmd := &cobra.Command{
		Use:   "run [STUDY | URL]",
		Short: "Run a study file or a built-in study, or send load to a URL; the default is auction",
		Example: "  tilemark run\n  tilemark run --profile standard --set nodes.auction.cpus=4\n" +
			"  tilemark run http://127.0.0.1:8080 --users 100 --duration 30s\n" +
			"  tilemark run --set 'load={users: [500, 1000]}'\n  tilemark run --resume results/auction-20260101-120000",
		RunE: flags.run,
	}
	flags.register(cmd)
	cmd.Flags().StringVar(&flags.out, "out", "",
		"the run folder `DIR`, which must be new or empty (default results/NAME-TIME)")
	cmd.Flags().StringVar(&flags.resume, "resume", "",
		"go on with the interrupted run in `DIR`, keeping its finished steps")
	cmd.Flags().StringVar(&flags.metrics, "metrics-listen", "",
		"serve the live figures to Prometheus at `HOST:PORT`/metrics")
	cmd.Flags().BoolVar(&flags.gate, "gate", false, "exit as compare would, holding each variant against the first")
	return cmd
}

func (f *runFlags) run(cmd *cobra.Command, args []string) error {
	screen := newScreen(cmd.ErrOrStderr())
	defer screen.Close()
	options := run.Options{WatchController: true, Display: screen, Version: version(), Gated: f.gate}
	open := f.openNew
	if cmd.Flags().Changed("resume") {
		open = f.reopen
	}
	runner, err := open(cmd, args, &options)
	defer runner.Disconnect()
	if options.Folder != nil {
		defer options.Folder.Close()
	}
	if err != nil {
		return err
	}
	if earlier := options.Earlier; earlier != nil && earlier.Gated {
		f.gate = true // the run was started to be decided by its gate
	}
	if f.gate && countVariants(runner, options.Earlier) < 2 {
		return badInputf(`--gate needs a study with two or more "variants"; ` +
			`to hold one run against another, use "tilemark compare"`)
	}
	if options.Earlier != nil && options.Earlier.Complete {
		screen.Warn("This run is already complete.")
		return errors.Join(f.sealAndPrint(cmd.OutOrStdout(), options.Folder), f.exit(withCurrentGate(*options.Earlier)))
	}

	if cmd.Flags().Changed("metrics-listen") {
		live, err := exporter.Listen(f.metrics, screen)
		if err != nil {
			return badInputf("--metrics-listen: %w", err)
		}
		defer live.Close()
		options.Display, options.Recorded = live, live.Record
		fmt.Fprintln(cmd.ErrOrStderr(), "Live figures:", live.URL())
	}
	ctx, stop := interruptible(cmd, screen.Warn)
	defer stop()
	if err := runner.Preflight(ctx, screen, options.Earlier != nil); err != nil {
		return runner.Printable(err)
	}
	if options.Folder == nil {
		options.Folder, err = f.create(runner)
		if err != nil {
			return err
		}
		defer options.Folder.Close()
	}
	if err := options.Folder.Unseal(); err != nil {
		return err
	}
	summary, err := runner.Run(ctx, options)
	screen.Close()
	interrupted := errors.Is(err, context.Canceled)
	err = errors.Join(run.WithoutCancel(err), f.sealAndPrint(cmd.OutOrStdout(), options.Folder))
	if err != nil {
		fmt.Fprintln(cmd.ErrOrStderr(), "tilemark:", runner.Printable(err))
	}
	switch {
	case interrupted:
		return exitInterrupted
	case err != nil:
		return exitFault
	default:
		return f.exit(summary)
	}
}

// countVariants asks the runner, or else the summary of a complete run, for which there is no runner.
func countVariants(runner *run.Runner, earlier *record.Summary) int {
	if runner == nil {
		return len(earlier.Variants)
	}
	return len(runner.Arms)
}

func (f *runFlags) exit(summary record.Summary) exitCode {
	if f.gate && summary.Gate != nil {
		return exitFor(summary.Gate.Verdict)
	}
	return exitFor(summary.Verdict)
}

// openNew plans a new run. Its folder is made later, once nothing stands in its way.
func (f *runFlags) openNew(cmd *cobra.Command, args []string, _ *run.Options) (*run.Runner, error) {
	runner, err := f.plan(cmd.Context(), args)
	switch {
	case err != nil || !cmd.Flags().Changed("out"):
		return runner, err
	case f.out == "":
		return nil, badInputf("--out is empty")
	default:
		return runner, runfolder.CheckFree(f.out)
	}
}

func (f *runFlags) create(runner *run.Runner) (*runfolder.Folder, error) {
	if f.out != "" {
		return runfolder.Create(f.out)
	}
	named := study.Study{Name: runner.Redact(runner.Name)}
	return runfolder.CreateUnder("results", named.Slug(), time.Now().UTC())
}

// reopen plans an interrupted run from the study in its folder. It returns no runner if that run is complete.
func (f *runFlags) reopen(cmd *cobra.Command, args []string, options *run.Options) (*run.Runner, error) {
	changing := []string{"out", "set", "profile", "encoding", "users", "rate", "duration"}
	if len(args) > 0 || slices.ContainsFunc(changing, cmd.Flags().Changed) {
		return nil, badInputf("--resume goes on with the study in the run folder, " +
			"so it takes no study, no --out, and no flag that changes a study")
	}
	folder, earlier, err := runfolder.Reopen(f.resume)
	if err != nil {
		return nil, err
	}
	options.Folder, options.Earlier = folder, &earlier.Summary
	// A folder that was edited after it was sealed is refused, since new hashes or an exit code would vouch for it.
	if earlier.Sealed() {
		if _, changes := earlier.Changes(runfolder.StudyFile, runfolder.ReportFile); changes != nil {
			return nil, badInputf("%s cannot be resumed: %s", folder.Dir(), strings.TrimSuffix(changes[0], "."))
		}
	}
	if earlier.Summary.Complete {
		return nil, nil
	}
	text, err := earlier.Study()
	if err != nil {
		return nil, err
	}
	source := study.Source{Name: filepath.Join(folder.Dir(), runfolder.StudyFile), Dir: folder.Dir(), Text: text}
	runner, err := planOf(cmd.Context(), source, study.Options{})
	if err != nil {
		return nil, err
	}
	reason, err := runner.Mismatch(cmd.Context(), earlier)
	if reason != "" {
		return runner, badInputf("%s cannot be resumed: %s", folder.Dir(), reason)
	}
	return runner, runner.Printable(err)
}

// sealAndPrint seals the run folder with its report, unless it is sealed, and prints the closing summary.
// Both come from the folder alone.
func (f *runFlags) sealAndPrint(stdout io.Writer, folder *runfolder.Folder) error {
	stored, err := runfolder.Read(folder.Dir())
	if err != nil {
		return err
	}
	if !stored.Sealed() {
		err = seal(folder, stored)
	}
	// The summary opens with the verdict that decides this command's exit code.
	stored.Summary = withRulesNoted(withCurrentGate(stored.Summary))
	stored.Summary.Gated = f.gate
	if err := errors.Join(err, report.Write(stdout, stored, report.Text)); err != nil {
		return err
	}
	_, err = fmt.Fprintf(stdout, "\nReport: %s\n", filepath.Join(folder.Dir(), runfolder.ReportFile))
	return err
}

func newScreen(stderr io.Writer) *progress.Screen {
	file, ok := stderr.(*os.File)
	terminal := ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
	return progress.New(stderr, terminal, terminal && os.Getenv("NO_COLOR") == "")
}
