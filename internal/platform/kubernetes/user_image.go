package kubernetes

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	corev1 "k8s.io/api/core/v1"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/platform/payload"
)

// An image of the user's may have no shell. So a container of the platform's image runs first, and receives the agent
// into a volume. The user's container then starts with the agent for its command.
const (
	receiver = "receiver"
	// No image has anything of its own in these folders.
	agentInImage, dataInImage = "/tilemark/", "/tilemark-data/"
)

// startFromImage changes a pod to run an image of the user's. Unless the study names a user for its pods, the image
// has its own, and the rights that the cluster gives any container.
func (s Settings) startFromImage(pod *corev1.Pod, spec node.Spec) {
	own := &pod.Spec.Containers[0]
	own.VolumeMounts[0].MountPath, own.VolumeMounts[1].MountPath = agentInImage, dataInImage
	own.Env = slices.DeleteFunc(own.Env, func(v corev1.EnvVar) bool { return v.Name == "HOME" })
	first := *own.DeepCopy()
	first.Name = receiver
	first.Command = []string{"sh", "-c", "until [ -e " + agentInImage + "ready ]; do sleep 0.2; done"}
	pod.Spec.InitContainers = []corev1.Container{first}
	own.Image = spec.Image.Name
	if s.RunAs == nil {
		security := pod.Spec.SecurityContext
		pod.Spec.InitContainers[0].SecurityContext.RunAsUser = security.RunAsUser
		security.RunAsNonRoot, security.RunAsUser, security.RunAsGroup = nil, nil, nil
		own.SecurityContext = nil
	}
}

func agentCommand(program payload.Payload) []string {
	command := program.Command(func(name string) string { return agentInImage + name })
	return append(command, "agent", "--identity", agentInImage+"identity")
}

// configOf asks an image's registry for its command, which a cluster does not tell. The cluster itself applies the
// image's user, folder and environment.
func configOf(ctx context.Context, image node.Image) (node.ImageConfig, error) {
	if !image.OwnCommand {
		return node.ImageConfig{Dir: "."}, nil // the agent starts in the image's folder
	}
	file, err := readConfig(ctx, image.Name)
	if err != nil {
		return node.ImageConfig{}, fmt.Errorf("the command of the image %s cannot be read from its registry (%w); "+
			`log in to that from this machine, or give the role a "command"`, image.Name, err)
	}
	c := file.Config
	return node.ImageConfig{
		Entrypoint: c.Entrypoint, Cmd: c.Cmd, Env: c.Env, Dir: c.WorkingDir, StopSignal: c.StopSignal,
	}, nil
}

func readConfig(ctx context.Context, image string) (*v1.ConfigFile, error) {
	reference, err := name.ParseReference(image)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	found, err := remote.Image(reference, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain),
		remote.WithPlatform(v1.Platform{OS: "linux", Architecture: string(node.Remote())}))
	if err != nil {
		return nil, err
	}
	return found.ConfigFile()
}

// addAgentToImage hands the agent and its identity to the receiver, and waits until the agent listens.
func (c *cluster) addAgentToImage(ctx context.Context, p *pod, spec node.Spec, identity node.Identity) error {
	program, err := c.program()
	if err != nil {
		return err
	}
	identity.Data = dataInImage + "node"
	archive, err := program.Archive("", payload.File{Name: "identity", Content: identity.Line()})
	if err != nil {
		return err
	}
	err = c.awaitStart(ctx, p, spec, func(found corev1.Pod) bool {
		return len(found.Status.InitContainerStatuses) > 0 && found.Status.InitContainerStatuses[0].State.Running != nil
	})
	if err != nil {
		return err
	}
	err = c.gate.Do(ctx, func(ctx context.Context) error {
		// The image's user is not known. The pause lets this call end before its container does.
		unpack := "cd " + agentInImage + " && tar -xmf - && chmod a+rx * && mkdir -m 777 " + identity.Data +
			" && { (sleep 1; : >ready) >/dev/null 2>&1 </dev/null & }"
		_, err := p.exec(ctx, receiver, archive, unpack)
		return err
	})
	if err != nil {
		return fmt.Errorf("sending the agent to pod %s: %w", p.at.name, err)
	}
	return c.awaitStart(ctx, p, spec, func(found corev1.Pod) bool {
		if !isRunning(found) {
			return false
		}
		// After an error it is asked again.
		log, _ := p.api.do(ctx, http.MethodGet, p.at.sub("log"), query{"container": container}, nil)
		return bytes.Contains(log, fmt.Appendf(nil, `{"port":%d}`, platform.FirstPort))
	})
}
