package app

import (
	_ "embed" // for the schema
	"time"

	"github.com/emersion/go-imap/v2"

	"tilemark/internal/record"
	"tilemark/internal/workload/kit/dataset"
	"tilemark/internal/workload/mail/wire"
)

//go:embed schema.sql
var schema string

// block numbers the stock of accountsPerBlock accounts, from 0. It refers to nothing outside itself.
// The stock comes in rounds, each of which brings every account one message.
type block int

// A round's messages have 4.7 recipients on average, like those that users send.
const accountsPerBlock, messagesPerRound = 47, 10

func blocksFor(users int) int { return (users + accountsPerBlock - 1) / accountsPerBlock }

func (b block) account(i int) wire.Account { return wire.Account(int(b)*accountsPerBlock + i) }

// messageID is a block and a slot of its pack, or else counts up from firstStepMessage.
type messageID int64

const (
	messageIDsPerBlock           = 1024
	firstStepMessage   messageID = 1 << 40
)

func (b block) message(slot int) messageID { return messageID(int(b)*messageIDsPerBlock + slot) }
func (m messageID) inStock() bool          { return m < firstStepMessage }
func (m messageID) place() (block, slot int) {
	return int(m / messageIDsPerBlock), int(m % messageIDsPerBlock)
}

// folderNames holds the folders of every account.
var folderNames = [...]string{wire.Inbox, wire.Archive, "Drafts", "Sent", "Trash"}

// folderID is an account and an index into folderNames.
type folderID int64

// entryID is a folder and a UID, so a folder's entries are neighbours, and so are an account's.
type entryID int64

const (
	folderBits, uidBits = 3, 32
	mostAccounts        = 1 << (62 - folderBits - uidBits)
)

func inboxOf(a wire.Account) folderID        { return folderID(a) << folderBits }
func (f folderID) account() wire.Account     { return wire.Account(f >> folderBits) }
func (f folderID) entry(u imap.UID) entryID  { return entryID(f)<<uidBits | entryID(u) }
func (f folderID) entries() (_, end entryID) { return f.entry(0), (f + 1).entry(0) }
func (e entryID) uid() imap.UID              { return imap.UID(e) }

func entriesOf(a wire.Account) (_, end entryID) { return inboxOf(a).entry(0), inboxOf(a + 1).entry(0) }

// mailboxSize returns the number of messages with which an account starts.
func mailboxSize(profile record.Profile) int {
	if profile == record.Quick {
		return 10
	}
	return 100
}

// DiskNeeded returns slightly more than the bytes that a number of users take, in a step of that length.
func DiskNeeded(users int, profile record.Profile, length time.Duration) int64 {
	const (
		// Bytes in the database, with indexes. An entry is there twice, and passes through the log.
		accountRow, entryRows = 150, 100
		// A message that is sent takes whole pages, and leaves a trace for the audit.
		body, trace = wire.MeanBytes + 2048, 200
		// The write-ahead log at its largest, and the scatter of a small load.
		fixed = 8 << 20
	)
	// Bodies level off: a mailbox's messages expire, and each is shared by about three mailboxes that still hold it.
	sends := length.Seconds() / wire.SendPeriod.Seconds()
	sent := int64(min(sends, float64(mailboxSize(profile))/3)*body + sends*trace)
	perRound := messagesPerRound*(wire.MeanBytes+dataset.EntrySize) + accountsPerBlock*entryRows
	perBlock := int64(accountsPerBlock*accountRow + mailboxSize(profile)*perRound)
	return (int64(blocksFor(users))*perBlock+int64(users)*sent)*105/100 + fixed
}
