package ssh

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"tilemark/internal/platform"
	"tilemark/internal/platform/payload"
)

// login is how to start this program on a host.
type login struct {
	host, config string
	program      payload.Source
}

// The lines that the far side prints: before it takes the program, and once that runs.
const greeting, ready = "tilemark-machine", "tilemark-ready"

func (l login) args(options ...string) []string {
	if l.config != "" {
		options = append(options, "-F", l.config)
	}
	return append(options, "--", l.host)
}

// command returns a line for the user that runs another on the host, with a terminal in which sudo can ask.
func (l login) command(line string) string {
	words := []string{"ssh", "-t"}
	if l.config != "" {
		words = append(words, "-F", l.config)
	}
	return platform.Command(append(words, l.host, line)...)
}

// options returns the user's configuration for the host, as ssh resolves it.
func (l login) options(ctx context.Context) (map[string]string, error) {
	output, err := exec.CommandContext(ctx, "ssh", l.args("-G")...).Output()
	if failed, ok := errors.AsType[*exec.ExitError](err); ok {
		return nil, errors.New(string(bytes.TrimSpace(failed.Stderr)))
	}
	options := map[string]string{}
	for line := range strings.Lines(string(output)) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		options[key] = value
	}
	return options, err
}

// script receives the program, and removes its files before running it from their descriptors,
// so that they cannot be left behind. It is one line without single quotes, which any login shell passes on.
func script(program payload.Payload, size int64) (string, error) {
	const firstDescriptor, lastDescriptor = 3, 9 // of those that every sh can name
	names := program.Names()
	if len(names) > lastDescriptor-firstDescriptor+1 {
		return "", errors.New("this binary links too many libraries to copy; build it with CGO_ENABLED=0")
	}
	var opens []string
	for i, name := range names {
		opens = append(opens, fmt.Sprintf("%d<%s", firstDescriptor+i, name))
	}
	command := program.Command(func(name string) string {
		return "/proc/$$/fd/" + strconv.Itoa(firstDescriptor+slices.Index(names, name))
	})
	const text = `sh -c 'set -e; echo; echo %s $(uname -sm); ` +
		`d=$(mktemp -d "${TMPDIR:-/var/tmp}/tilemark-agent.XXXXXX"); ` +
		`trap "rm -rf \"$d\"" EXIT; trap exit HUP PIPE TERM; ` +
		`cd "$d"; head -c %d | tar -xmof -; exec %s; cd /; rm -rf "$d"; ` +
		`export %s; exec %s host'`
	redirections, start := strings.Join(opens, " "), strings.Join(command, " ")
	return fmt.Sprintf(text, greeting, size, redirections, payload.Environment, start), nil
}

// session is a running ssh.
type session struct {
	net.Conn
	// hostname is the name or address that ssh connected to.
	hostname string
	// ended is closed once ssh has exited, and stderr then holds its messages.
	ended  chan struct{}
	stderr bytes.Buffer
}

// lost returns why ssh exited, or else the error that is given.
func (s *session) lost(err error) error {
	select {
	case <-s.ended:
	case <-time.After(200 * time.Millisecond):
		return err
	}
	if stderr := strings.Join(strings.Fields(s.stderr.String()), " "); stderr != "" {
		return errors.New(stderr)
	}
	return fmt.Errorf("the connection has ended: %w", err)
}

func (l login) start(ctx context.Context) (*session, error) {
	options, err := l.options(ctx)
	if err != nil {
		return nil, err
	}
	program, err := l.program()
	if err != nil {
		return nil, err
	}
	archive, err := program.Archive("")
	if err != nil {
		return nil, err
	}
	remote, err := script(program, archive.Size)
	if err != nil {
		return nil, err
	}
	s := &session{hostname: options["hostname"], ended: make(chan struct{})}
	if err := s.run(append(l.args(flags(options)...), remote)); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	defer context.AfterFunc(ctx, func() { s.Close() })()
	if err := s.deliver(archive); err != nil {
		s.Close()
		return nil, cmp.Or(ctx.Err(), err)
	}
	return s, nil
}

func flags(configured map[string]string) []string {
	flags := []string{
		"-T", "-a", "-x", "-o", "BatchMode=yes", "-o", "ClearAllForwardings=yes", "-o", "RemoteCommand=none",
	}
	if configured["stricthostkeychecking"] != "accept-new" {
		flags = append(flags, "-o", "StrictHostKeyChecking=yes")
	}
	if configured["connecttimeout"] == "none" {
		flags = append(flags, "-o", fmt.Sprint("ConnectTimeout=", platform.CallTimeout.Seconds()))
	}
	return flags
}

func (s *session) run(args []string) error {
	theirInput, input, err := os.Pipe()
	if err != nil {
		return err
	}
	defer theirInput.Close()
	output, theirOutput, err := os.Pipe()
	if err != nil {
		return errors.Join(err, input.Close())
	}
	defer theirOutput.Close()
	command := exec.Command("ssh", args...)
	command.Stdin, command.Stdout, command.Stderr = theirInput, theirOutput, &s.stderr
	command.WaitDelay = 100 * time.Millisecond
	// Ctrl-C must not reach it: the connection is needed to clean up.
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := command.Start(); err != nil {
		return errors.Join(err, input.Close(), output.Close())
	}
	go func() {
		_ = command.Wait() // its messages say more than its status
		close(s.ended)
	}()
	s.Conn = stream(output, input, func() {
		input.Close()
		output.Close()
		time.AfterFunc(time.Second, func() { _ = command.Process.Kill() }) // it has usually exited
	})
	return nil
}

// deliver reads no further than the far side's last line, since that side then waits for us.
func (s *session) deliver(archive io.Reader) error {
	lines := bufio.NewScanner(s)
	await := func(word string) ([]string, error) {
		for lines.Scan() { // a login script may print anything
			if fields := strings.Fields(lines.Text()); len(fields) > 0 && fields[0] == word {
				return append(fields[1:], "", ""), nil
			}
		}
		return nil, s.lost(io.ErrUnexpectedEOF)
	}
	machine, err := await(greeting)
	if err != nil {
		return err
	}
	if err := payload.CheckMachine(machine[0], machine[1]); err != nil {
		return err
	}
	if _, err := io.Copy(s, archive); err != nil {
		return s.lost(err)
	}
	_, err = await(ready)
	return err
}
