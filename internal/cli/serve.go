package cli

import (
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"tilemark/internal/sample"
	"tilemark/internal/study"
	"tilemark/internal/workload"
)

// guided is a workload that a person can try by hand.
type guided interface {
	workload.Workload
	workload.Guide
}

func serveCommand() *cobra.Command {
	var names []string
	workloads := map[string]guided{}
	for _, kind := range kinds.Workloads {
		if w, ok := kind.New().(guided); ok {
			names = append(names, kind.Name)
			workloads[kind.Name] = w
		}
	}
	var listen string
	cmd := &cobra.Command{
		Use:       "serve WORKLOAD",
		Short:     "Start one application with sample data, to look at",
		Example:   "  tilemark serve social --listen 127.0.0.1:8443",
		Args:      cobra.ExactArgs(1),
		ValidArgs: names,
		RunE: func(cmd *cobra.Command, args []string) error {
			w, ok := workloads[strings.ToLower(args[0])]
			if !ok {
				return badInputf("there is no application %q to serve%s", args[0], study.Suggest(args[0], names))
			}
			return serve(cmd, w, listen)
		},
	}
	cmd.Flags().StringVar(&listen, "listen", "127.0.0.1:0",
		"listen at `HOST:PORT`, and for a second service at the next port; port 0 is any free one")
	return cmd
}

func serve(cmd *cobra.Command, w guided, listen string) error {
	const seed = 1
	host, text, err := net.SplitHostPort(listen)
	port, notNumber := strconv.ParseUint(text, 10, 16)
	if err != nil || notNumber != nil {
		return badInputf("--listen needs HOST:PORT, such as 127.0.0.1:8443, and not %q", listen)
	}
	ctx, stop := interruptible(cmd, warnOn(cmd.ErrOrStderr()))
	defer stop()
	addresses := map[workload.Service]string{}
	var lines strings.Builder
	return sample.Serve(ctx, sample.Options{
		Workload: w, Seed: seed, Log: slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil)),
		Listen: func(service workload.Service) (net.Listener, error) {
			listener, err := net.Listen("tcp", net.JoinHostPort(host, strconv.FormatUint(port, 10)))
			if err != nil {
				return nil, badInputf("--listen: %w", err)
			}
			if port > 0 {
				port++
			}
			addresses[service] = listener.Addr().String()
			fmt.Fprintf(&lines, "Serving %s://%s\n", service, listener.Addr())
			return listener, nil
		},
		Ready: func() {
			const advice = "The certificate is made up, so clients will warn of it. " +
				"Ctrl-C stops it and removes its data."
			guide := strings.TrimSpace(w.Guide(seed, addresses))
			fmt.Fprintf(cmd.OutOrStdout(), "%s\n%s\n\n%s\n", lines.String(), guide, advice)
		},
	})
}
