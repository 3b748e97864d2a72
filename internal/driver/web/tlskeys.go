package web

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/tls"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"hash"
)

// trafficSecrets is a tls.Config's KeyLogWriter, and keeps the secrets that protect what follows a TLS 1.3 handshake.
type trafficSecrets struct{ client, server []byte }

// Write takes one line of the key log: a label, the client's random number, and a secret.
func (s *trafficSecrets) Write(line []byte) (n int, err error) {
	fields := bytes.Fields(line)
	switch string(fields[0]) {
	case "CLIENT_TRAFFIC_SECRET_0":
		s.client, err = hex.AppendDecode(nil, fields[2])
	case "SERVER_TRAFFIC_SECRET_0":
		s.server, err = hex.AppendDecode(nil, fields[2])
	}
	return len(line), err
}

// cipherSuite is one of TLS 1.3's suites with AES-GCM.
type cipherSuite struct {
	hash    func() hash.Hash
	keySize int
}

var cipherSuites = map[uint16]cipherSuite{
	tls.TLS_AES_128_GCM_SHA256: {sha256.New, 16},
	tls.TLS_AES_256_GCM_SHA384: {sha512.New384, 32},
}

// expand is HKDF-Expand-Label of RFC 8446, section 7.1, with no context.
func (s cipherSuite) expand(secret []byte, label string, length int) ([]byte, error) {
	label = "tls13 " + label
	return hkdf.Expand(s.hash, secret, string([]byte{0, byte(length), byte(len(label))})+label+"\x00", length)
}

// trafficKey protects the records that go one way.
type trafficKey struct {
	suite     cipherSuite
	secret    []byte
	aead      cipher.AEAD
	iv, nonce [12]byte
	sequence  uint64
}

// derive makes the key of a secret, and counts records from zero.
func (k *trafficKey) derive(secret []byte) error {
	key, keyErr := k.suite.expand(secret, "key", k.suite.keySize)
	iv, ivErr := k.suite.expand(secret, "iv", len(k.iv))
	block, err := aes.NewCipher(key)
	if err := errors.Join(keyErr, ivErr, err); err != nil {
		return err
	}
	k.secret = secret
	k.sequence = 0
	copy(k.iv[:], iv)
	k.aead, err = cipher.NewGCM(block)
	return err
}

// update moves on to the next key, as a KeyUpdate message announces.
func (k *trafficKey) update() error {
	secret, err := k.suite.expand(k.secret, "traffic upd", len(k.secret))
	if err != nil {
		return err
	}
	return k.derive(secret)
}

// nextNonce returns the nonce of the next record. It is valid until the next call.
func (k *trafficKey) nextNonce() []byte {
	k.nonce = k.iv
	binary.BigEndian.PutUint64(k.nonce[4:], binary.BigEndian.Uint64(k.iv[4:])^k.sequence)
	k.sequence++
	return k.nonce[:]
}
