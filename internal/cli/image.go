package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"tilemark/internal/appliance"
	"tilemark/internal/node"
	"tilemark/internal/study"
)

// imageFlags are the flags of "image build".
type imageFlags struct {
	flavour, format, mirror, tag, out string
	added                             []string
	push                              bool
}

func imageCommand() *cobra.Command {
	var f imageFlags
	build := &cobra.Command{
		Use:   "build",
		Short: "Build the appliance that nodes start from, out of Debian's packages",
		Example: "  tilemark image build --format qcow2 --out appliance.qcow2\n" +
			"  tilemark image build --flavour full --tag tilemark:full --out full.tar && docker load -i full.tar",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	flags := build.Flags()
	flags.StringVar(&f.flavour, "flavour", string(node.Embedded), "the `FLAVOUR`: embedded, full or desktop")
	flags.StringVar(&f.format, "format", string(appliance.OCI),
		"the `FORMAT`: oci, which docker load reads; qcow2, a bootable disk; or ova, for vSphere")
	flags.StringVar(&f.tag, "tag", "", "the container image's `NAME` (default tilemark:FLAVOUR)")
	flags.StringVar(&f.out, "out", "",
		"the new `FILE` to write (default tilemark-FLAVOUR.tar, or for a disk only the cache)")
	flags.BoolVar(&f.push, "push", false,
		"send the container image to the registry in --tag, in place of writing a file")
	flags.StringVar(&f.mirror, "mirror", "", "the `URL` of a Debian mirror to use")
	flags.StringArrayVar(&f.added, "add", nil,
		"add the programs in `DIR`/bin with all else in DIR, such as a conda environment; can be repeated")
	cmd := &cobra.Command{Use: "image", Short: "Build node images"}
	cmd.AddCommand(build)
	return cmd
}

func (f *imageFlags) run(cmd *cobra.Command) error {
	image := appliance.Image{Mirror: f.mirror, Log: cmd.ErrOrStderr()}
	faults := errors.Join(
		oneOf("--flavour", f.flavour, appliance.Flavours, &image.Flavour),
		oneOf("--format", f.format, appliance.Formats, &image.Format),
	)
	for _, folder := range f.added {
		path, err := resolveAddedFolder(folder)
		image.Add = append(image.Add, path)
		faults = errors.Join(faults, err)
	}
	if faults != nil {
		return badInput{faults}
	}
	tag := cmp.Or(f.tag, "tilemark:"+string(image.Flavour))
	if err := appliance.CheckTag(tag); err != nil {
		return badInputf("--tag: %w", err)
	}
	if f.push {
		return pushImage(cmd, image, tag, f.out)
	}
	return buildImage(cmd, image, tag, f.out)
}

// resolveAddedFolder checks a folder that --add names, and returns its real path.
func resolveAddedFolder(folder string) (string, error) {
	if info, err := os.Stat(filepath.Join(folder, "bin")); err != nil || !info.IsDir() {
		return "", fmt.Errorf("--add: %s must be a folder with its programs in \"bin\"", folder)
	}
	path, err := filepath.Abs(folder)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

// oneOf stores the choice that a flag names, in any case, or returns an error that suggests one.
func oneOf[Word ~string](flag, given string, choices []Word, into *Word) error {
	var names []string
	for _, choice := range choices {
		names = append(names, string(choice))
		if strings.EqualFold(given, string(choice)) {
			*into = choice
			return nil
		}
	}
	return fmt.Errorf("%s cannot be %q%s", flag, given, study.Suggest(given, names))
}

// buildImage builds the image, exports it to a file if there is to be one, and prints its path.
func buildImage(cmd *cobra.Command, image appliance.Image, tag, out string) (err error) {
	ctx, stop := interruptible(cmd, warnOn(cmd.ErrOrStderr()))
	defer stop()
	if image.Format == appliance.OCI {
		out = cmp.Or(out, fmt.Sprintf("tilemark-%s.tar", image.Flavour))
	}
	var file *os.File
	if out != "" {
		file, err = os.OpenFile(out, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
		if err != nil {
			return badInputf("--out: %w", err)
		}
		defer func() {
			err = errors.Join(err, file.Close())
			if err != nil {
				os.Remove(out)
			}
		}()
	}
	built, err := image.Build(ctx)
	if err == nil && file != nil {
		err = image.Export(file, built, tag)
	}
	if err == nil {
		_, err = fmt.Fprintln(cmd.OutOrStdout(), cmp.Or(out, built))
	}
	return err
}

// pushImage builds the image, sends it to its registry, and prints its name with its digest.
func pushImage(cmd *cobra.Command, image appliance.Image, tag, out string) error {
	if image.Format != appliance.OCI || out != "" {
		return badInputf("--push sends a container image, so it goes with neither --out nor another --format")
	}
	destination, err := appliance.ParseDestination(tag)
	if err != nil {
		return badInputf("--tag: %w", err)
	}
	if err := destination.Check(); err != nil {
		return err
	}
	ctx, stop := interruptible(cmd, warnOn(cmd.ErrOrStderr()))
	defer stop()
	built, err := image.Build(ctx)
	if err != nil {
		return err
	}
	pushed, err := destination.Push(ctx, built)
	if err == nil {
		_, err = fmt.Fprintln(cmd.OutOrStdout(), pushed)
	}
	return err
}
