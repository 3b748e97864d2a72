package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"tilemark/internal/storage/iofilter"
	"tilemark/internal/storage/iofilter/nbd"
	"tilemark/internal/study"
)

type filterFlags struct {
	files, chain, sets  []string
	listen, size, state string
	direct              bool
}

func filterCommand() *cobra.Command {
	var f filterFlags
	cmd := &cobra.Command{
		Use:   "filter --file FILE --listen ADDR",
		Short: "Serve a file over NBD through I/O filters",
		Long: "Serves files over NBD through a chain of the filters null, cache, mirror, shares and delay.\n" +
			"NBD has no passwords: whoever reaches the address can read and write the files.\n" +
			"SIGUSR1 prints the filters' counts. Ctrl-C writes back what a cache holds, and stops.",
		Example: "  tilemark filter --file disk.img --size 10GiB --listen unix:disk.sock " +
			"--chain cache --set cache.on=/flash --set cache.mode=write-back",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&f.files, "file", nil,
		"serve `FILE` under its base name; can be repeated, and the first is the default export")
	flags.StringVar(&f.listen, "listen", "", "listen at `ADDR`: HOST:PORT or unix:PATH")
	flags.StringSliceVar(&f.chain, "chain", []string{"null"}, "the `FILTERS`, from the client down to the file")
	flags.StringArrayVar(&f.sets, "set", nil, "set a filter's key, as in `FILTER.KEY=VALUE`; can be repeated")
	flags.StringVar(&f.size, "size", "", "create a missing file with this `SIZE`")
	flags.StringVar(&f.state, "state", "", "keep the filters' files in `DIR`, and not beside the file")
	flags.BoolVar(&f.direct, "direct", false, "bypass this machine's page cache")
	return cmd
}

func (f *filterFlags) readChain() (chain iofilter.Chain, err error) {
	document, settings := study.ReadSets(f.sets, f.chain)
	for _, kind := range f.chain {
		if err := chain.Add(kind, settings.Key(strings.TrimSpace(kind))); err != nil {
			return nil, badInputf("--chain: %w", err)
		}
	}
	var names []string
	for _, file := range f.files {
		if target, err := filepath.EvalSymlinks(file); err == nil {
			file = target
		}
		if slices.Contains(names, filepath.Base(file)) {
			return nil, badInputf("two files are called %s, and an export is known by that name", filepath.Base(file))
		}
		names = append(names, filepath.Base(file))
	}
	if err := document.Err(); err != nil {
		return nil, err
	}
	if err := chain.CheckDisks(names); err != nil {
		return nil, badInput{err}
	}
	return chain, nil
}

func (f *filterFlags) run(cmd *cobra.Command) (err error) {
	if len(f.files) == 0 || f.listen == "" {
		return badInputf("give a --file to serve, and an address to --listen at, " +
			"such as 127.0.0.1:10809 or unix:disk.sock")
	}
	source := iofilter.Source{Direct: f.direct, Folder: f.state}
	if f.size != "" {
		source.Size, err = study.ReadSize("--size", f.size)
		if err != nil {
			return badInput{err}
		}
	}
	chain, err := f.readChain()
	if err != nil {
		return err
	}
	ctx, stop := interruptible(cmd, func(string) {})
	defer stop()
	asked := make(chan os.Signal, 1)
	signal.Notify(asked, syscall.SIGUSR1)
	defer signal.Stop(asked)
	listener, err := listenAt(f.listen)
	if err != nil {
		return badInputf("--listen: %w", err)
	}
	defer listener.Close()

	counts := &iofilter.Counts{}
	server := &nbd.Server{Log: slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))}
	var serving strings.Builder
	started := false
	for _, path := range f.files {
		source.Path = path
		disk, file, openErr := source.Open(chain)
		if openErr != nil {
			return badInput{openErr}
		}
		defer func() {
			if !started {
				_ = disk.Discard() // why it did not start is the error to tell
			}
		}()
		disk.Log, disk.Counts = server.Log, counts
		filtered, attachErr := chain.Attach(disk, file)
		if _, device := errors.AsType[syscall.Errno](attachErr); device && !errors.Is(attachErr, fs.ErrNotExist) {
			return attachErr
		}
		if attachErr != nil {
			return badInput{attachErr}
		}
		defer func() {
			if failed := filtered.Close(); failed != nil {
				err = fmt.Errorf("closing %s: %w", disk.Name, failed)
			}
		}()
		server.Add(disk.Name, disk.Size, filtered)
		address := nbd.Address{Network: listener.Addr().Network(), Address: listener.Addr().String(), Export: disk.Name}
		fmt.Fprintf(&serving, "Serving %v\n", address)
	}
	started = true
	server.Listen(listener)
	defer server.Close()
	if chain.Simulated() {
		fmt.Fprintln(cmd.ErrOrStderr(), "The disk's timing is simulated:", chain)
	}
	fmt.Fprint(cmd.OutOrStdout(), &serving)
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-asked:
		}
		fmt.Fprint(cmd.OutOrStdout(), counts.Tally())
	}
	return ctx.Err()
}

// listenAt listens at HOST:PORT or unix:PATH. It takes over a socket that a killed process has left.
func listenAt(address string) (net.Listener, error) {
	path, unix := strings.CutPrefix(address, "unix:")
	host, _, err := net.SplitHostPort(address)
	if path == "" || !unix && (err != nil || host == "") {
		return nil, fmt.Errorf("it must be HOST:PORT or unix:PATH, and not %q", address)
	}
	if !unix {
		return net.Listen("tcp", address)
	}
	if info, err := os.Lstat(path); err == nil && info.Mode()&fs.ModeSocket != 0 {
		if conn, err := net.Dial("unix", path); errors.Is(err, syscall.ECONNREFUSED) {
			_ = os.Remove(path) // if it stays, listening says so
		} else if err == nil {
			_ = conn.Close()
		}
	}
	return net.Listen("unix", path)
}
