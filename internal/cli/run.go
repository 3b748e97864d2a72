package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"tilemark/internal/exporter"
	"tilemark/internal/harness"
	"tilemark/internal/platform"
	"tilemark/internal/progress"
	"tilemark/internal/report"
	"tilemark/internal/result"
	"tilemark/internal/study"
)

// runFlags are the flags of "run".
type runFlags struct {
	studyFlags
	out, resume, metrics string
}

func runCommand() *cobra.Command {
	var flags runFlags
	cmd := &cobra.Command{
		Use:   "run [STUDY]",
		Short: "Run a study file, or a built-in study; the default is auction",
		Example: "  tilemark run\n  tilemark run --profile standard --set nodes.auction.cpus=4\n" +
			"  tilemark run --set 'load={users: [500, 1000]}'\n  tilemark run --resume results/auction-20260101-120000",
		RunE: flags.run,
	}
	flags.register(cmd)
	cmd.Flags().StringVar(&flags.out, "out", "", "the run folder `DIR`, which must be new or empty (default results/NAME-TIME)")
	cmd.Flags().StringVar(&flags.resume, "resume", "", "go on with the interrupted run in `DIR`, keeping its finished steps")
	cmd.Flags().StringVar(&flags.metrics, "metrics-listen", "", "serve the live figures to Prometheus at `HOST:PORT`/metrics")
	return cmd
}

func (f *runFlags) run(cmd *cobra.Command, args []string) error {
	screen := newScreen(cmd.ErrOrStderr())
	defer screen.Close()
	job := harness.Job{Display: screen, Version: version()}
	open := f.openNew
	if cmd.Flags().Changed("resume") {
		open = f.reopen
	}
	plan, err := open(cmd, args, &job)
	if job.Folder != nil {
		defer job.Folder.Close()
	}
	if err != nil {
		return err
	}
	if job.Earlier != nil && job.Earlier.Complete {
		screen.Warn("This run is already complete.")
		return errors.Join(present(cmd.OutOrStdout(), job.Folder), exitFor(job.Earlier.Verdict))
	}

	if cmd.Flags().Changed("metrics-listen") {
		live, err := exporter.Listen(f.metrics, screen)
		if err != nil {
			return badInputf("--metrics-listen: %w", err)
		}
		defer live.Close()
		job.Display, job.Recorded = live, live.Record
		fmt.Fprintln(cmd.ErrOrStderr(), "Live figures:", live.URL())
	}
	ctx, stop := interruptible(cmd, screen.Warn)
	defer stop()
	if job.Warnings, err = preflight(ctx, plan, screen); err != nil {
		return err
	}
	if job.Folder == nil {
		if job.Folder, err = f.create(plan); err != nil {
			return err
		}
		defer job.Folder.Close()
	}
	summary, err := harness.Run(ctx, plan, job)
	screen.Close()
	interrupted := errors.Is(err, context.Canceled)
	if err = errors.Join(withoutCancel(err), present(cmd.OutOrStdout(), job.Folder)); err != nil {
		fmt.Fprintln(cmd.ErrOrStderr(), "tilemark:", plan.Redact(err.Error()))
	}
	switch {
	case interrupted:
		return exitInterrupted
	case err != nil:
		return exitFault
	default:
		return exitFor(summary.Verdict)
	}
}

// withoutCancel returns what went wrong besides the interrupt itself.
func withoutCancel(err error) error {
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok {
		if errors.Is(err, context.Canceled) {
			return nil
		}
		return err
	}
	var rest error
	for _, part := range joined.Unwrap() {
		rest = errors.Join(rest, withoutCancel(part))
	}
	return rest
}

// openNew plans a new run. Its folder is made later, once nothing stands in its way.
func (f *runFlags) openNew(cmd *cobra.Command, args []string, _ *harness.Job) (*harness.Plan, error) {
	plan, err := f.plan(cmd.Context(), args)
	switch {
	case err != nil || !cmd.Flags().Changed("out"):
		return plan, err
	case f.out == "":
		return nil, badInputf("--out is empty")
	default:
		return plan, result.CheckFree(f.out)
	}
}

func (f *runFlags) create(plan *harness.Plan) (*result.Folder, error) {
	if f.out != "" {
		return result.Create(f.out)
	}
	named := study.Study{Name: plan.Redact(plan.Study.Name)}
	return result.CreateUnder("results", named.Slug(), time.Now())
}

// reopen plans an interrupted run from the study in its folder.
func (f *runFlags) reopen(cmd *cobra.Command, args []string, job *harness.Job) (*harness.Plan, error) {
	if len(args) > 0 || cmd.Flags().Changed("out") || cmd.Flags().Changed("set") || cmd.Flags().Changed("profile") {
		return nil, badInputf("--resume goes on with the study in the run folder, so it takes no study, --set, --profile or --out")
	}
	folder, earlier, err := result.Reopen(f.resume)
	if err != nil {
		return nil, err
	}
	if job.Folder, job.Earlier = folder, &earlier.Summary; earlier.Summary.Complete {
		return nil, nil
	}
	text, err := earlier.Study()
	if err != nil {
		return nil, err
	}
	plan, err := planOf(cmd.Context(), study.Source{Name: filepath.Join(folder.Dir(), "study.yaml"), Dir: folder.Dir(), Text: text}, study.Options{})
	if err != nil {
		return nil, err
	}
	reason, err := plan.Mismatch(cmd.Context(), earlier)
	if reason != "" {
		return nil, badInputf("%s cannot be resumed: %s", folder.Dir(), reason)
	}
	return plan, err
}

// preflight stops a run that cannot fit, and returns the warnings that its result is to carry.
func preflight(ctx context.Context, plan *harness.Plan, screen progress.Display) (warnings []platform.Finding, err error) {
	findings := plan.Check(ctx)
	if err := errors.Join(ctx.Err(), harness.Blocked(plan.KnownLoad(), findings)); err != nil {
		return nil, redact(err, plan)
	}
	for _, finding := range findings {
		if finding.Severity != platform.Warning {
			continue
		}
		screen.Warn(plan.Redact(finding.String()))
		if finding.Topic != platform.Leftovers {
			warnings = append(warnings, finding)
		}
	}
	const usualReach = 8 // a search seldom goes beyond this many times its first load
	if ceiling := plan.Ceiling(ctx, usualReach); ceiling != nil {
		screen.Warn(ceiling.String())
	}
	return warnings, nil
}

// present writes report.html and prints the closing summary, both from the run folder alone.
func present(stdout io.Writer, folder *result.Folder) error {
	run, err := result.Read(folder.Dir())
	if err != nil {
		return err
	}
	var page bytes.Buffer
	saved := report.Write(&page, run, report.HTML)
	if saved == nil {
		saved = folder.WriteReport(page.Bytes())
	}
	if err := errors.Join(saved, report.Write(stdout, run, report.Text)); err != nil {
		return err
	}
	_, err = fmt.Fprintf(stdout, "\nReport: %s\n", filepath.Join(folder.Dir(), "report.html"))
	return err
}

func newScreen(stderr io.Writer) *progress.Screen {
	file, ok := stderr.(*os.File)
	terminal := ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
	return progress.New(stderr, terminal, terminal && os.Getenv("NO_COLOR") == "")
}
