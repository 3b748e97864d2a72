package app

import (
	"cmp"
	"slices"

	"github.com/emersion/go-imap/v2"
	"github.com/emersion/go-imap/v2/imapserver"
)

// view is a folder as one session sees it. Sequence numbers must stay as the client
// knows them, so a change is first only noted, and takes effect when the client is told.
type view struct {
	epoch    *epoch
	folder   folderID
	readOnly bool
	// version is the latest version of the account that the items reflect.
	version version
	items   []item
	// announced is the number of items that the client knows of.
	announced int
}

// item is an entry, and the changes to it that the client has yet to be told of.
type item struct {
	entry
	gone, flagsChanged bool
}

// sequence returns the sequence number of the item at an index.
func sequence(index int) uint32 { return uint32(index + 1) }

// merge notes how the stored entries differ from the items. New ones always have the highest UIDs.
func (v *view) merge(stored []entry) {
	for i := range v.items {
		it := &v.items[i]
		byUID := func(e entry, uid imap.UID) int { return cmp.Compare(e.uid, uid) }
		at, there := slices.BinarySearchFunc(stored, it.uid, byUID)
		stored = stored[at:]
		if !there {
			it.gone = true
			continue
		}
		it.flagsChanged = it.flagsChanged || it.flags != stored[0].flags
		it.flags = stored[0].flags
		stored = stored[1:]
	}
	v.items = slices.Grow(v.items, len(stored))
	for _, e := range stored {
		v.items = append(v.items, item{entry: e})
	}
}

// sendUpdates tells the client of the changes that it does not know of yet.
func (v *view) sendUpdates(w *imapserver.UpdateWriter, mayRenumber bool) error {
	for i := len(v.items) - 1; i >= 0 && mayRenumber; i-- {
		if !v.items[i].gone {
			continue
		}
		v.items = slices.Delete(v.items, i, i+1)
		if i < v.announced {
			v.announced--
			if err := w.WriteExpunge(sequence(i)); err != nil {
				return err
			}
		}
	}
	for i := range v.items[:v.announced] {
		if it := &v.items[i]; it.flagsChanged {
			it.flagsChanged = false
			if err := w.WriteMessageFlags(sequence(i), it.uid, it.flags.names()); err != nil {
				return err
			}
		}
	}
	if v.announced == len(v.items) {
		return nil
	}
	v.announced = len(v.items)
	return w.WriteNumMessages(uint32(v.announced))
}

// everything is the set 1:*.
var everything = imap.SeqSet{{Start: 1}}

// choose returns the indices of the items in a set that the client knows of, and that are still there.
func (v *view) choose(set imap.NumSet) (chosen []int) {
	for i := range v.announced {
		if !v.items[i].gone && v.inSet(i, set) {
			chosen = append(chosen, i)
		}
	}
	return chosen
}

func (v *view) inSet(index int, set imap.NumSet) bool {
	last := v.announced - 1
	switch set := set.(type) {
	case imap.SeqSet:
		return slices.ContainsFunc(set, func(r imap.SeqRange) bool {
			return between(sequence(index), r.Start, r.Stop, sequence(last))
		})
	case imap.UIDSet:
		return slices.ContainsFunc(set, func(r imap.UIDRange) bool {
			return between(v.items[index].uid, r.Start, r.Stop, v.items[last].uid)
		})
	default:
		return false
	}
}

// between reports whether n is in a range, whose ends come in either order and are 0 for "*".
func between[N ~uint32](n, start, stop, star N) bool {
	start, stop = cmp.Or(start, star), cmp.Or(stop, star)
	return min(start, stop) <= n && n <= max(start, stop)
}
