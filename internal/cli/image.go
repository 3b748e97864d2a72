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

func imageCommand() *cobra.Command {
	var flavour, format, mirror, tag, out string
	var added []string
	var push bool
	build := &cobra.Command{
		Use:   "build",
		Short: "Build the appliance that nodes start from, out of Debian's packages",
		Example: "  tilemark image build --format qcow2 --out appliance.qcow2\n" +
			"  tilemark image build --flavour full --tag tilemark:full --out full.tar && docker load -i full.tar",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			image := appliance.Image{Mirror: mirror, Log: cmd.ErrOrStderr()}
			err := errors.Join(oneOf("--flavour", flavour, appliance.Flavours, &image.Flavour), oneOf("--format", format, appliance.Formats, &image.Format))
			for _, folder := range added {
				path, unfit := addable(folder)
				image.Add, err = append(image.Add, path), errors.Join(err, unfit)
			}
			if tag = cmp.Or(tag, "tilemark:"+string(image.Flavour)); err != nil {
				return badInput{err}
			} else if err := appliance.CheckTag(tag); err != nil {
				return badInputf("--tag: %w", err)
			}
			if push {
				return pushImage(cmd, image, tag, out)
			}
			return buildImage(cmd, image, tag, out)
		},
	}
	build.Flags().StringVar(&flavour, "flavour", string(node.Embedded), "the `FLAVOUR`: embedded, full or desktop")
	build.Flags().StringVar(&format, "format", string(appliance.OCI), "the `FORMAT`: oci, which docker load reads; qcow2, a bootable disk; or ova, for vSphere")
	build.Flags().StringVar(&tag, "tag", "", "the container image's `NAME` (default tilemark:FLAVOUR)")
	build.Flags().StringVar(&out, "out", "", "the new `FILE` to write (default tilemark-FLAVOUR.tar, or for a disk only the cache)")
	build.Flags().BoolVar(&push, "push", false, "send the container image to the registry in --tag, in place of writing a file")
	build.Flags().StringVar(&mirror, "mirror", "", "the `URL` of a Debian mirror to use")
	build.Flags().StringArrayVar(&added, "add", nil, "add the programs in `DIR`/bin with all else in DIR, such as a conda environment; can be repeated")
	cmd := &cobra.Command{Use: "image", Short: "Build node images"}
	cmd.AddCommand(build)
	return cmd
}

// addable returns a folder's real path.
func addable(folder string) (string, error) {
	if info, err := os.Stat(filepath.Join(folder, "bin")); err != nil || !info.IsDir() {
		return "", fmt.Errorf("--add: %s must be a folder with its programs in \"bin\"", folder)
	}
	path, err := filepath.Abs(folder)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

func oneOf[Word ~string](flag, given string, choices []Word, into *Word) error {
	var names []string
	for _, choice := range choices {
		if names = append(names, string(choice)); strings.EqualFold(given, string(choice)) {
			*into = choice
			return nil
		}
	}
	return fmt.Errorf("%s cannot be %q%s", flag, given, study.Suggest(given, names))
}

// buildImage prints the path of the image.
func buildImage(cmd *cobra.Command, image appliance.Image, tag, out string) (err error) {
	ctx, stop := interruptible(cmd, warnOn(cmd.ErrOrStderr()))
	defer stop()
	if image.Format == appliance.OCI {
		out = cmp.Or(out, fmt.Sprintf("tilemark-%s.tar", image.Flavour))
	}
	var file *os.File
	if out != "" {
		if file, err = os.OpenFile(out, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644); err != nil {
			return badInputf("--out: %w", err)
		}
		defer func() {
			if err = errors.Join(err, file.Close()); err != nil {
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

// pushImage prints the image's name with its digest.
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
