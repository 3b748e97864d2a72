package docker

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/platform/lease"
)

// The kinds of resource, in the order in which they can be destroyed.
const (
	kindContainer = "container"
	kindVolume    = "volume"
	kindNetwork   = "network"
	kindKeeper    = "lease container"
	kindImage     = "image"
)

var destroyOrder = []string{kindContainer, kindVolume, kindNetwork, kindKeeper, kindImage}

// List takes a run to be live while its keeper runs, or is yet to start within a lease's term of its image's making.
func (e *engine) List(ctx context.Context) (all []platform.Resource, err error) {
	info, err := e.info(ctx)
	if err != nil {
		return nil, err
	}
	now, _ := time.Parse(time.RFC3339Nano, info.SystemTime) // without it, a run that has no keeper yet is left alone
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	ours := client.Filters{}.Add("label", runLabel)
	live := map[string]bool{}
	found := func(labels map[string]string, kind, id string) {
		all = append(all, platform.Resource{Run: node.RunID(labels[runLabel]), Kind: kind, ID: id})
	}

	images, imagesErr := e.client.ImageList(ctx, client.ImageListOptions{Filters: ours})
	for _, image := range images.Items {
		found(image.Labels, kindImage, image.ID)
		live[image.Labels[runLabel]] = now.Sub(time.Unix(image.Created, 0)) < platform.LeaseTerm
	}
	volumes, volumesErr := e.client.VolumeList(ctx, client.VolumeListOptions{Filters: ours})
	for _, volume := range volumes.Items {
		found(volume.Labels, kindVolume, volume.Name)
	}
	networks, networksErr := e.client.NetworkList(ctx, client.NetworkListOptions{Filters: ours})
	for _, network := range networks.Items {
		found(network.Labels, kindNetwork, network.Name)
	}
	containers, err := e.client.ContainerList(ctx, client.ContainerListOptions{All: true, Filters: ours})
	if err != nil {
		return nil, err // which runs are live is unknown
	}
	for _, c := range containers.Items {
		kind, id := kindContainer, c.ID
		if len(c.Names) > 0 {
			id = strings.TrimPrefix(c.Names[0], "/")
		}
		if run := c.Labels[runLabel]; c.Labels[keeperLabel] != "" {
			kind = kindKeeper
			live[run] = c.State == container.StateRunning || c.State == container.StateCreated && live[run]
		}
		found(c.Labels, kind, id)
	}
	for i := range all {
		all[i].Live = live[string(all[i].Run)]
	}
	return lease.Listing(all, destroyOrder), errors.Join(imagesErr, volumesErr, networksErr)
}

func (e *engine) Destroy(ctx context.Context, r platform.Resource) (err error) {
	if e.unusable != nil {
		return e.unusable
	}
	switch r.Kind {
	case kindKeeper:
		if l, held := e.leases.End(r.Run); held {
			defer l.release()
		}
		fallthrough
	case kindContainer:
		_, err = e.client.ContainerRemove(ctx, r.ID, client.ContainerRemoveOptions{Force: true, RemoveVolumes: true})
	case kindVolume:
		_, err = e.client.VolumeRemove(ctx, r.ID, client.VolumeRemoveOptions{})
	case kindNetwork:
		_, err = e.client.NetworkRemove(ctx, r.ID, client.NetworkRemoveOptions{})
	case kindImage:
		_, err = e.client.ImageRemove(ctx, r.ID, client.ImageRemoveOptions{PruneChildren: true})
	default:
		return fmt.Errorf("an engine has no %s", r.Kind)
	}
	if errdefs.IsNotFound(err) {
		return nil
	}
	return err
}
