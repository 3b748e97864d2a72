package app

import (
	"slices"
	"strings"

	"github.com/emersion/go-imap/v2"
	"github.com/emersion/go-imap/v2/imapserver"

	"tilemark/internal/workload/kit/serve"
	"tilemark/internal/workload/kit/sqldb"
)

func (s *session) folder(name string) (folderID, error) {
	n := slices.Index(folderNames[:], name)
	if n < 0 {
		return 0, errNoFolder
	}
	return inboxOf(s.account) + folderID(n), nil
}

// open returns a new view of a folder, and the folder's next UID.
func (s *session) open(name string) (_ *view, next imap.UID, err error) {
	v := &view{epoch: s.app.epoch.Load()}
	v.folder, err = s.folder(name)
	if err != nil {
		return nil, 0, err
	}
	if v.epoch != nil {
		v.version = v.epoch.version(s.account)
	}
	err = s.app.read(v.epoch, func(c *sqldb.Conn) error {
		// A session can outlast its account.
		if err := c.Row(`SELECT id FROM accounts WHERE id = ?`, s.account).Scan(new(int64)); err != nil {
			return serve.OrMissing(err, errNoAccount)
		}
		entries, err := list(c, v.folder)
		if err != nil {
			return err
		}
		v.merge(entries)
		v.announced = len(entries)
		next, err = s.app.nextUID(c, v.folder)
		return err
	})
	return v, next, s.clientError("opening a folder", err)
}

func (s *session) Select(name string, options *imap.SelectOptions) (*imap.SelectData, error) {
	v, next, err := s.open(name)
	if err != nil {
		return nil, err
	}
	s.view = v
	v.readOnly = options.ReadOnly
	return &imap.SelectData{
		Flags:             flagNames,
		PermanentFlags:    flagNames,
		NumMessages:       uint32(v.announced),
		UIDNext:           next,
		UIDValidity:       v.epoch.validity,
		FirstUnseenSeqNum: sequence(slices.IndexFunc(v.items, func(it item) bool { return !it.flags.has(seen) })),
	}, nil
}

func (s *session) Unselect() error {
	s.view = nil
	return nil
}

func (s *session) Status(name string, _ *imap.StatusOptions) (*imap.StatusData, error) {
	v, next, err := s.open(name)
	if err != nil {
		return nil, err
	}
	var unseen, numDeleted uint32
	var bytes, deletedBytes int64
	for _, it := range v.items {
		bytes += int64(it.bytes)
		if !it.flags.has(seen) {
			unseen++
		}
		if it.flags.has(deleted) {
			numDeleted++
			deletedBytes += int64(it.bytes)
		}
	}
	return &imap.StatusData{
		Mailbox: name, UIDNext: next, UIDValidity: v.epoch.validity, AppendLimit: new(s.AppendLimit()),
		NumMessages: new(uint32(v.announced)), NumRecent: new(uint32), NumUnseen: &unseen, NumDeleted: &numDeleted,
		Size: &bytes, DeletedStorage: &deletedBytes,
	}, nil
}

func (s *session) List(w *imapserver.ListWriter, reference string, patterns []string, _ *imap.ListOptions) error {
	const delimiter = '/'
	if len(patterns) == 0 { // an empty pattern asks for the delimiter
		return w.WriteList(&imap.ListData{Attrs: []imap.MailboxAttr{imap.MailboxAttrNoSelect}, Delim: delimiter})
	}
	for _, name := range folderNames {
		if !slices.ContainsFunc(patterns, func(pattern string) bool {
			return imapserver.MatchList(strings.ToUpper(name), delimiter, reference, strings.ToUpper(pattern))
		}) {
			continue
		}
		folder := imap.ListData{Attrs: []imap.MailboxAttr{imap.MailboxAttrNoInferiors}, Delim: delimiter, Mailbox: name}
		if err := w.WriteList(&folder); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) Create(string, *imap.CreateOptions) error         { return errFixedFolders }
func (s *session) Delete(string) error                              { return errFixedFolders }
func (s *session) Rename(string, string, *imap.RenameOptions) error { return errFixedFolders }
func (s *session) Unsubscribe(string) error                         { return errFixedFolders }

// Subscribe has nothing to do, since every folder is subscribed to.
func (s *session) Subscribe(name string) error {
	_, err := s.folder(name)
	return err
}

func (s *session) AppendLimit() uint32 { return LargestMessage }

func (s *session) Append(
	name string, message imap.LiteralReader, options *imap.AppendOptions,
) (*imap.AppendData, error) {
	t := s.app.epoch.Load()
	f, err := s.folder(name)
	if err != nil {
		return nil, err
	}
	buffer := borrowBuffer()
	defer buffers.Put(buffer)
	if _, err := buffer.ReadFrom(message); err != nil {
		return nil, err
	}
	if int64(buffer.Len()) != message.Size() {
		return nil, no(imap.ResponseCodeClientBug, "The message was cut short")
	}
	m := arrivalOf(buffer.Bytes())
	m.flags = flagsOf(options.Flags...)
	if !options.Time.IsZero() {
		m.received = options.Time
	}
	uid, err := s.app.add(t, m, f)
	if err != nil {
		return nil, s.clientError("APPEND", err)
	}
	return &imap.AppendData{UID: uid, UIDValidity: t.validity}, nil
}
