package vsphere

import (
	"bytes"
	"cmp"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/platform/payload"
)

// What the controller and the appliance tell each other through guestinfo.
const (
	guestinfo = "guestinfo.tilemark."
	// identityKey holds the sealed identity, and seedKey the size and digest of the seed.
	identityKey, seedKey = guestinfo + "identity", guestinfo + "seed"
	// logKey holds the end of the agent's output in base64, and statusKey its exit status.
	logKey, statusKey = guestinfo + "log", guestinfo + "status"
)

// loaderPort is where the appliance waits for its seed.
const loaderPort = platform.FirstPort - 1

// seed is the agent, which is too large for guestinfo. It is the same for every node, and holds no secret.
type seed struct {
	program payload.Payload
	// proof lets the loader take it from anyone.
	proof string
}

func seedOf(source payload.Source) (seed, error) {
	program, err := source()
	if err != nil {
		return seed{}, err
	}
	archive, err := program.Seed()
	if err != nil {
		return seed{}, err
	}
	sum := sha256.New()
	_, err = io.Copy(sum, archive)
	return seed{program, fmt.Sprintf("%d %x", archive.Size, sum.Sum(nil))}, err
}

// seal encrypts an identity under a key of its own, which goes with the seed. vCenter keeps a VM's settings
// in its events and logs, and shows them to any reader, so removing them afterwards is not enough.
func seal(identity node.Identity) (sealed, key string) {
	secret, text := make([]byte, 32), payload.InGuest(identity).Line()
	_, _ = rand.Read(secret)          // it never fails
	block, _ := aes.NewCipher(secret) // the length is right
	cipher.NewCTR(block, make([]byte, aes.BlockSize)).XORKeyStream(text, text)
	return base64.StdEncoding.EncodeToString(text), hex.EncodeToString(secret)
}

// greeted reports whether the loader is at the other end.
// A connection can be accepted by something on the way, or wait behind a stranger's.
func greeted(conn net.Conn) bool {
	const greeting = "loader\n"
	heard := make([]byte, len(greeting))
	unlimited := conn.SetReadDeadline(time.Now().Add(5 * time.Second))
	_, err := io.ReadFull(conn, heard)
	return cmp.Or(unlimited, err, conn.SetReadDeadline(time.Time{})) == nil && string(heard) == greeting
}

// send gives a loader the key and the seed, and returns the appliance's list of packages.
func (s seed) send(ctx context.Context, conn net.Conn, key string) (packages []byte, err error) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	archive, err := s.program.Seed()
	if err != nil {
		return nil, err
	}
	_, unsent := io.Copy(conn, io.MultiReader(strings.NewReader(key), archive))
	answer, err := io.ReadAll(io.LimitReader(conn, 1<<20))
	packages, taken := bytes.CutPrefix(answer, []byte("ok\n"))
	switch {
	case taken:
		return packages, err
	case len(answer) > 0:
		return nil, fmt.Errorf("its loader says: %.500s", bytes.TrimSpace(answer))
	default:
		return nil, cmp.Or(unsent, err, io.ErrUnexpectedEOF)
	}
}
