package vspheretest

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/platform/payload"
)

// Packages is the list that the loader answers with.
const Packages = "simulated-loader 1\n"

func listen(ctx context.Context, m Machine, port int) (net.Listener, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort(m.Address, strconv.Itoa(port)))
	if err == nil {
		context.AfterFunc(ctx, func() { listener.Close() })
	}
	return listener, err
}

// proven holds the last seed that had its digest. Comparing with that is far quicker than hashing.
var proven struct {
	sync.Mutex
	digest string
	seed   []byte
}

func hasDigest(seed []byte, digest string) bool {
	proven.Lock()
	defer proven.Unlock()
	if digest != proven.digest && fmt.Sprintf("%x", sha256.Sum256(seed)) == digest {
		proven.digest, proven.seed = digest, seed
	}
	return digest == proven.digest && bytes.Equal(seed, proven.seed)
}

// load does as the appliance's loader does.
func load(ctx context.Context, m Machine) (identity node.Identity, seed []byte, err error) {
	listener, err := listen(ctx, m, platform.FirstPort-1)
	if err != nil {
		return identity, nil, err
	}
	defer listener.Close()
	conn, err := listener.Accept()
	if err != nil {
		return identity, nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	const keyDigits = 64
	var size int
	var digest string
	if _, err := fmt.Sscan(m.Info["seed"], &size, &digest); err != nil {
		return identity, nil, err
	}
	if _, err := io.WriteString(conn, "loader\n"); err != nil {
		return identity, nil, err
	}
	sent := make([]byte, keyDigits+size)
	if _, err := io.ReadFull(conn, sent); err != nil {
		return identity, nil, err
	}
	seed = sent[keyDigits:]
	if !hasDigest(seed, digest) {
		return identity, nil, errors.New("the archive is not the one that guestinfo names")
	}
	key, _ := hex.DecodeString(string(sent[:keyDigits])) // a bad one fails below
	text, _ := base64.StdEncoding.DecodeString(m.Info["identity"])
	block, err := aes.NewCipher(key)
	if err != nil {
		return identity, nil, err
	}
	cipher.NewCTR(block, make([]byte, aes.BlockSize)).XORKeyStream(text, text)
	if err := json.Unmarshal(text, &identity); err != nil {
		return identity, nil, err
	}
	_, err = io.WriteString(conn, "ok\n"+Packages)
	return identity, seed, err
}

// Echo is a guest that runs no program. It answers each connection to the agent's port with its identity.
func Echo(ctx context.Context, m Machine) error {
	identity, _, err := load(ctx, m)
	if err != nil {
		return err
	}
	listener, err := listen(ctx, m, identity.FirstPort)
	if err != nil {
		return err
	}
	defer listener.Close()
	for {
		conn, err := listener.Accept()
		if err != nil {
			return err
		}
		_, _ = conn.Write(identity.Line()) // the caller may only have knocked
		conn.Close()
	}
}

// Processes returns a guest that runs its seed as a process of this machine. All are taken to have the same seed.
func Processes(t testing.TB) Guest {
	// The usual folder for temporary files may be in memory.
	root, err := os.MkdirTemp("/var/tmp", "guests") //nolint:usetesting // see above
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(root) })
	var unpacking sync.Once
	var unpacked error
	return func(ctx context.Context, m Machine) error {
		identity, seed, err := load(ctx, m)
		if err != nil {
			return err
		}
		unpacking.Do(func() { unpacked = unpack(seed, root) })
		home := filepath.Join(root, m.Address)
		defer os.RemoveAll(home)
		identity.Bind, identity.Data = m.Address, filepath.Join(home, "data")
		start, err := os.ReadFile(filepath.Join(root, "start"))
		made := os.MkdirAll(identity.Data, 0o755)
		written := os.WriteFile(filepath.Join(home, "identity"), identity.Line(), 0o600)
		if err := errors.Join(unpacked, err, made, written); err != nil {
			return err
		}
		var log bytes.Buffer
		agent := exec.CommandContext(ctx, "sh", "-c", strings.ReplaceAll(string(start), payload.NodeFolder, root+"/"))
		agent.Dir, agent.Stderr, agent.SysProcAttr = home, &log, &syscall.SysProcAttr{Setpgid: true}
		agent.Cancel = func() error { return syscall.Kill(-agent.Process.Pid, syscall.SIGKILL) }
		err = agent.Run()
		if agent.ProcessState != nil && ctx.Err() == nil {
			m.Tell("log", base64.StdEncoding.EncodeToString(log.Bytes()))
			m.Tell("status", strconv.Itoa(agent.ProcessState.ExitCode()))
		}
		return err
	}
}

func unpack(seed []byte, folder string) error {
	// A process that is forked while a program is being written would keep that from being run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	for archive := tar.NewReader(bytes.NewReader(seed)); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		content, err := io.ReadAll(archive)
		path := filepath.Join(folder, filepath.Base(header.Name))
		if err := errors.Join(err, os.WriteFile(path, content, 0o700)); err != nil {
			return err
		}
	}
}
