package serve

import (
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/subtle"
)

const (
	// SaltBytes is the length of a password's salt.
	SaltBytes = 16
	// PasswordRounds is part of the workloads' definitions. It keeps logging in a small
	// share of an application's work, and is far too few to protect real passwords.
	PasswordRounds = 640
)

// HashPassword returns what is stored of a password, beside its salt.
func HashPassword(password string, salt []byte) ([]byte, error) {
	return pbkdf2.Key(sha256.New, password, salt, PasswordRounds, sha256.Size)
}

// CheckPassword returns ErrWrongLogin unless a password has the stored hash.
// An unknown login, which has neither salt nor hash, takes as long as a wrong password.
func CheckPassword(password string, salt, stored []byte) error {
	if salt == nil {
		salt = make([]byte, SaltBytes)
	}
	hash, err := HashPassword(password, salt)
	if err == nil && subtle.ConstantTimeCompare(hash, stored) != 1 {
		return ErrWrongLogin
	}
	return err
}
