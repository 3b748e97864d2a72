package docker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/client"

	"tilemark/internal/node"
	"tilemark/internal/platform/payload"
)

// image is under a registry that is no other machine's, so that no engine would look for it elsewhere.
func (l *heldLease) image() string { return "localhost/" + l.name + ":agent" }

func (e *engine) makeImage(ctx context.Context, l *heldLease, program payload.Payload) error {
	folder := programFolder[1:]
	archive, err := program.Archive(folder, payload.File{Name: "tmp/"}, payload.File{Name: folder})
	if err != nil {
		return err
	}
	return e.gate.Do(ctx, func(ctx context.Context) error {
		return e.importImage(ctx, archive, l.image(), fmt.Sprintf("LABEL %s=%s", runLabel, l.labels[runLabel]))
	})
}

// imageFor returns the image that a node starts from. An appliance is imported
// once, and then stays with the engine as a pulled image would: it belongs to no run.
func (e *engine) imageFor(ctx context.Context, l *heldLease, spec node.Spec) (string, error) {
	if spec.Image.Name != "" {
		return e.fetch(ctx, spec.Image.Name)
	}
	if e.settings.Image != "" || spec.Flavour == "" {
		return cmp.Or(e.settings.Image, l.image()), nil
	}
	e.importing.Lock()
	defer e.importing.Unlock()
	built, err := e.settings.Appliances(spec.Flavour).Build(ctx)
	if err != nil {
		return "", err
	}
	info, err := os.Stat(built)
	if err != nil {
		return "", err
	}
	// One that is built again has newer packages under the same file name.
	stem := strings.TrimSuffix(filepath.Base(built), filepath.Ext(built))
	name := fmt.Sprintf("localhost/tilemark-appliance:%s-%d", stem, info.ModTime().Unix())
	if _, err := e.client.ImageInspect(ctx, name); !errdefs.IsNotFound(err) {
		return name, err
	}
	file, err := os.Open(built)
	if err != nil {
		return "", err
	}
	defer file.Close()
	if err := e.importImage(ctx, file, name, "ENV PATH=/usr/sbin:/usr/bin:/sbin:/bin"); err != nil {
		return "", fmt.Errorf("importing the appliance: %w", err)
	}
	return name, nil
}

func (e *engine) importImage(ctx context.Context, archive io.Reader, name, change string) error {
	source := client.ImageImportSource{Source: archive, SourceName: "-"}
	progress, err := e.client.ImageImport(ctx, source, name, client.ImageImportOptions{Changes: []string{change}})
	if err != nil {
		return err
	}
	return awaitProgress(progress)
}

// awaitProgress reads an engine's messages on a task to their end, and returns the error among them.
func awaitProgress(progress io.ReadCloser) error {
	defer progress.Close()
	for messages := json.NewDecoder(progress); messages.More(); {
		var message struct{ ErrorDetail struct{ Message string } }
		if err := messages.Decode(&message); err != nil || message.ErrorDetail.Message != "" {
			return cmp.Or(err, errors.New(message.ErrorDetail.Message))
		}
	}
	return nil
}
