// Package wire is what the mail server and its users agree on beyond SMTP and
// IMAP: the accounts, the form of a message, and what the audit is told.
package wire

import (
	"fmt"
	"hash/crc32"
	"time"

	"tilemark/internal/workload"
	"tilemark/internal/workload/kit/datagen"
)

// The services.
const (
	SMTP workload.Service = "smtp"
	IMAP workload.Service = "imap"
)

const (
	// Domain is the only one that the server takes mail for. It is reserved, so no real mail can come of it.
	Domain = "tilemark.test"
	// Inbox is the folder to which mail is delivered.
	Inbox = "INBOX"
	// Archive is the folder to which users move it.
	Archive = "Archive"
	// SendPeriod is the time between one user's messages: 1,000 users send 325 a minute.
	SendPeriod = 1000 * time.Minute / 325
)

// Account numbers the mailboxes from 0. User n has account n.
type Account int

// Address returns the account's address, which is also its login.
func (a Account) Address() string { return fmt.Sprintf("user%d@%s", a, Domain) }

// Password returns the account's password.
func (a Account) Password(seed uint64) string {
	return fmt.Sprintf("%016x", datagen.New(seed, "mail password", int(a)).Uint64())
}

// Serial numbers the messages that users send in a run.
type Serial int64

// MessageID returns the value of the message's Message-ID field.
func (s Serial) MessageID() string { return fmt.Sprintf("<%016d@%s>", s, Domain) }

// The kinds of record.Write. The key of each is a message's Serial.
const (
	// MessageWrite has the sender as its owner, and the message's Fingerprint as its value.
	MessageWrite = "message"
	// DeliveryWrite has one of the recipients as its owner.
	DeliveryWrite = "delivery"
)

// Fingerprint is a whole message's length and checksum.
type Fingerprint int64

// FingerprintOf returns the fingerprint of a message.
func FingerprintOf(message []byte) Fingerprint {
	return Fingerprint(len(message))<<32 | Fingerprint(crc32.Checksum(message, workload.CRCTable))
}

// Bytes returns the message's length.
func (f Fingerprint) Bytes() int { return int(f >> 32) }
