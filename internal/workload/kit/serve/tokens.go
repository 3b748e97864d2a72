package serve

import (
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"hash"
	"sync"
	"time"
)

const (
	tokenLife = 7 * 24 * time.Hour
	// A token is its claim, which is the account and the expiry, and then the claim's signature.
	claimBytes = 16
	tokenBytes = claimBytes + sha256.Size
)

// Tokens signs and checks sessions, so that an application need keep none.
type Tokens struct{ signers sync.Pool }

// NewTokens returns Tokens with a random key.
func NewTokens() *Tokens { return SharedTokens("") }

// SharedTokens derives the key from a secret, so that several servers accept each other's tokens.
// If the secret is empty, the key is random.
func SharedTokens(secret string) *Tokens {
	key := []byte("tokens " + cmp.Or(secret, rand.Text()))
	return &Tokens{signers: sync.Pool{New: func() any { return hmac.New(sha256.New, key) }}}
}

// signed returns the token for a claim.
func (t *Tokens) signed(claim []byte) []byte {
	signer := t.signers.Get().(hash.Hash)
	defer t.signers.Put(signer)
	signer.Reset()
	signer.Write(claim)
	return signer.Sum(append(make([]byte, 0, tokenBytes), claim...))
}

// Issue returns a token for an account.
func (t *Tokens) Issue(account int64) string {
	claim := binary.BigEndian.AppendUint64(nil, uint64(account))
	claim = binary.BigEndian.AppendUint64(claim, uint64(time.Now().Add(tokenLife).Unix()))
	return base64.RawURLEncoding.EncodeToString(t.signed(claim))
}

// Check returns the account of a token that is genuine and has not expired.
func (t *Tokens) Check(text string) (int64, bool) {
	token, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil || len(token) != tokenBytes || !hmac.Equal(token, t.signed(token[:claimBytes])) {
		return 0, false
	}
	account, expiry := binary.BigEndian.Uint64(token), binary.BigEndian.Uint64(token[8:])
	return int64(account), time.Now().Unix() < int64(expiry)
}
