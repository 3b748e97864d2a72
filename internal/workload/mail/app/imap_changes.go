package app

import (
	"slices"

	"github.com/emersion/go-imap/v2"
	"github.com/emersion/go-imap/v2/imapserver"

	"tilemark/internal/workload/kit/sqldb"
)

// change runs a job for each chosen item, all in one commit. The job keeps the item up to date through
// AfterCommit. So the view need not be read again, unless the job adds to the selected folder or another
// session has changed the account meanwhile.
func (s *session) change(command string, chosen []int, adds bool, job func(*sqldb.Tx, *item) error) error {
	if len(chosen) == 0 {
		return nil
	}
	v := s.view
	return s.clientError(command, s.app.write(v.epoch, func(tx *sqldb.Tx) error {
		for _, i := range chosen {
			if err := job(tx, &v.items[i]); err != nil {
				return err
			}
		}
		tx.AfterCommit(func() {
			if v.epoch.changed(s.account) == v.version+1 && !adds {
				v.version++
			}
		})
		return nil
	}))
}

// chooseToChange is like choose, for a command that a read-only folder refuses.
func (s *session) chooseToChange(set imap.NumSet) ([]int, error) {
	if s.view.readOnly {
		return nil, errReadOnly
	}
	return s.choose(set)
}

// changeFlags changes the flags of the chosen items.
// The client is told of the new flags, unless the change is silent and they turn out as the client would expect.
func (s *session) changeFlags(chosen []int, c flagChange, silent bool) error {
	v := s.view
	unchanged := func(i int) bool { return c.apply(v.items[i].flags) == v.items[i].flags }
	chosen = slices.DeleteFunc(slices.Clone(chosen), unchanged)
	return s.change("STORE", chosen, false, func(tx *sqldb.Tx, it *item) error {
		var now flags
		there, err := found(tx.Row(`UPDATE entries SET flags = (flags & ~?) | ? WHERE id = ? RETURNING flags`,
			c.remove, c.add, v.folder.entry(it.uid)).Scan(&now))
		if there {
			tx.AfterCommit(func() {
				it.flagsChanged = it.flagsChanged || !silent || now != c.apply(it.flags)
				it.flags = now
			})
		}
		return err
	})
}

// Store leaves its replies to Poll, as Expunge and Move do.
func (s *session) Store(
	_ *imapserver.FetchWriter, set imap.NumSet, store *imap.StoreFlags, _ *imap.StoreOptions,
) error {
	chosen, err := s.chooseToChange(set)
	if err != nil {
		return err
	}
	var c flagChange
	switch named := flagsOf(store.Flags...); store.Op {
	case imap.StoreFlagsSet:
		c = flagChange{remove: flagsOf(flagNames...), add: named}
	case imap.StoreFlagsAdd:
		c.add = named
	case imap.StoreFlagsDel:
		c.remove = named
	}
	if !store.Silent { // a STORE that is not silent is answered even where nothing changes
		for _, i := range chosen {
			s.view.items[i].flagsChanged = true
		}
	}
	return s.changeFlags(chosen, c, store.Silent)
}

func (s *session) Expunge(_ *imapserver.ExpungeWriter, uids *imap.UIDSet) error {
	var set imap.NumSet = everything
	if uids != nil {
		set = *uids
	}
	chosen, err := s.chooseToChange(set)
	if err != nil {
		return err
	}
	v := s.view
	chosen = slices.DeleteFunc(chosen, func(i int) bool { return !v.items[i].flags.has(deleted) })
	return s.change("EXPUNGE", chosen, false, func(tx *sqldb.Tx, it *item) error {
		removed, err := tx.Change(`DELETE FROM entries WHERE id = ? AND flags & ?`, v.folder.entry(it.uid), deleted)
		if removed == 0 {
			return err
		}
		tx.AfterCommit(func() { it.gone = true })
		return release(tx, s.account, it.message)
	})
}

func (s *session) Copy(set imap.NumSet, name string) (*imap.CopyData, error) {
	chosen, err := s.choose(set)
	if err != nil {
		return nil, err
	}
	const take = `SELECT flags FROM entries WHERE id = ?`
	return s.copyEntries("COPY", chosen, name, take, func(tx *sqldb.Tx, it *item) error {
		return tx.Exec(`UPDATE messages SET holders = holders + 1 WHERE id = ?`, it.message)
	})
}

func (s *session) Move(w *imapserver.MoveWriter, set imap.NumSet, name string) error {
	chosen, err := s.chooseToChange(set)
	if err != nil {
		return err
	}
	const take = `DELETE FROM entries WHERE id = ? RETURNING flags`
	moved, err := s.copyEntries("MOVE", chosen, name, take, func(tx *sqldb.Tx, it *item) error {
		tx.AfterCommit(func() { it.gone = true })
		return nil
	})
	if moved == nil {
		return err
	}
	return w.WriteCopyData(moved)
}

// copyEntries gives items new entries in the named folder. The statement take returns an old entry's flags.
// The function then is called for each entry that was still there. The result is nil if none was.
func (s *session) copyEntries(
	command string, chosen []int, name string, take sqldb.Statement, then func(*sqldb.Tx, *item) error,
) (*imap.CopyData, error) {
	to, err := s.folder(name)
	if err != nil {
		return nil, err
	}
	v := s.view
	done := &imap.CopyData{UIDValidity: v.epoch.validity}
	err = s.change(command, chosen, to == v.folder, func(tx *sqldb.Tx, it *item) error {
		e := it.entry
		if there, err := found(tx.Row(take, v.folder.entry(it.uid)).Scan(&e.flags)); !there {
			return err
		}
		uid, err := s.app.addEntry(tx, to, e)
		if err != nil {
			return err
		}
		tx.AfterCommit(func() {
			done.SourceUIDs.AddNum(it.uid)
			done.DestUIDs.AddNum(uid)
		})
		return then(tx, it)
	})
	if len(done.DestUIDs) == 0 {
		return nil, err
	}
	return done, nil
}
