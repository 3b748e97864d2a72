package docker

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"

	"github.com/containerd/errdefs"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"tilemark/internal/node"
)

// dataFolderInImage is where no image has anything of its own.
const dataFolderInImage = programFolder + "data"

// fetch makes sure that the engine has an image of the user's, and returns its ID. As with "docker run", an image that
// is pulled stays with the engine.
func (e *engine) fetch(ctx context.Context, image string) (string, error) {
	e.importing.Lock()
	defer e.importing.Unlock()
	found, err := e.client.ImageInspect(ctx, image)
	if !errdefs.IsNotFound(err) {
		return found.ID, err
	}
	borrowed, err := e.borrow(ctx, image)
	if err == nil && !borrowed {
		err = e.pull(ctx, image)
	}
	if err != nil {
		return "", fmt.Errorf("the engine lacks the image %s, and cannot get it: %w", image, err)
	}
	found, err = e.client.ImageInspect(ctx, image)
	return found.ID, err
}

// borrow copies an image from the engine of DOCKER_HOST, and reports whether that has it.
func (e *engine) borrow(ctx context.Context, image string) (bool, error) {
	if !e.borrows {
		return false, nil
	}
	lender, err := client.New(client.FromEnv)
	if err != nil {
		return false, err
	}
	defer lender.Close()
	saved, err := lender.ImageSave(ctx, []string{image})
	if err != nil {
		return false, nil // there is no such engine, or no such image, and a registry may have it
	}
	defer saved.Close()
	progress, err := e.client.ImageLoad(ctx, saved)
	if err != nil {
		return false, err
	}
	return true, awaitProgress(progress)
}

// pull uses the controller's login for the image's registry, if it has one.
func (e *engine) pull(ctx context.Context, image string) error {
	reference, err := name.ParseReference(image)
	if err != nil {
		return err
	}
	login, err := authn.Resolve(ctx, authn.DefaultKeychain, reference.Context())
	if err != nil {
		return err
	}
	credentials, err := authn.Authorization(ctx, login)
	if err != nil {
		return err
	}
	encoded, err := json.Marshal(credentials)
	if err != nil {
		return err
	}
	options := client.ImagePullOptions{RegistryAuth: base64.URLEncoding.EncodeToString(encoded)}
	progress, err := e.client.ImagePull(ctx, image, options)
	if err != nil {
		return err
	}
	return awaitProgress(progress)
}

func (e *engine) configOf(ctx context.Context, id string) (node.ImageConfig, error) {
	found, err := e.client.ImageInspect(ctx, id)
	if err != nil || found.Config == nil {
		return node.ImageConfig{}, err
	}
	c := found.Config
	return node.ImageConfig{
		Entrypoint: c.Entrypoint, Cmd: c.Cmd, Env: c.Env, User: c.User, Dir: c.WorkingDir, StopSignal: c.StopSignal,
	}, nil
}

// leaveUnchanged gives a container the rights that "docker run" would, since the image's own scripts may need them.
func (c *instance) leaveUnchanged(options client.ContainerCreateOptions) {
	host := options.HostConfig
	host.CapDrop, host.CapAdd, host.SecurityOpt = nil, nil, nil
	host.Mounts[0].Target = dataFolderInImage
	// The agent finds out whether the program is ready. The image's own check would only add work.
	options.Config.Healthcheck = &container.HealthConfig{Test: []string{"NONE"}}
	c.described.Image, c.described.ImageID = c.spec.Image.Name, options.Config.Image
}
