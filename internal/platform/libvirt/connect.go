package libvirt

import (
	"context"

	rpc "github.com/digitalocean/go-libvirt"

	"tilemark/internal/platform"
)

// reach connects to the host, and waits for a daemon that is still starting.
func (h *host) reach(ctx context.Context) error {
	_, err := ask(ctx, h, (*rpc.Libvirt).ConnectGetCapabilities)
	return err
}

// unreachable turns an error of reach into a finding with its remedy.
func (h *host) unreachable(err error) platform.Finding {
	return platform.Block(platform.System, "A host cannot be used: "+err.Error()+".", "Make sure that this works:").
		WithCommands(platform.Command("virsh", "-c", h.uri, "version"))
}
