package app

import (
	"crypto/pbkdf2"
	"crypto/sha256"
)

const (
	saltBytes = 16
	// passwordRounds is part of the workload's definition. It keeps logging in a small
	// share of the application's work, and is far too few to protect real passwords.
	passwordRounds = 640
)

func hashPassword(password string, salt []byte) ([]byte, error) {
	return pbkdf2.Key(sha256.New, password, salt, passwordRounds, sha256.Size)
}
