package badger

import (
	"errors"
	"slices"

	"github.com/safe4-proxy/safe4/internal/store"
)

// writeTx is the one writer's transaction.
type writeTx struct {
	*tx
	driver *driver
}

func (t *writeTx) Commit(writes []store.Write) error {
	d := t.driver
	if err := errors.Join(d.logger.syncError(), d.checkRoom()); err != nil {
		return err
	}
	d.packer.packed = d.packer.packed[:0]
	logged, page, direct := t.sort(writes)
	if err := t.writeLog(logged); err != nil {
		return err
	}
	settles := len(page) > 0 && t.journal.bytes+sizeOf(page) > journalBytes
	if settles {
		page, direct = nil, slices.Concat(t.journal.settlement(), page, direct)
	} else if len(page) > 0 {
		if err := d.packer.set(t.txn, pageKey(t.journal.pages), page); err != nil {
			return err
		}
	}
	if err := t.writeEach(direct); err != nil {
		return err
	}
	if err := t.publish(page, settles); err != nil {
		return err
	}
	return errors.Join(d.logger.syncError(), d.committed(len(d.packer.packed)+sizeOf(direct)))
}

// sort parts a commit's writes into those for the log, the journal and the tree.
func (t *writeTx) sort(writes []store.Write) (logged, page, direct []store.Write) {
	d := t.driver
	logged, page = d.logged[:0], d.page[:0]
	for _, write := range writes {
		switch {
		case inLog(write.Key):
			logged = append(logged, write)
		case write.Passing || t.journal.holds(write.Key): // in the tree, it would be hidden by an older value
			page = append(page, write)
		default:
			direct = append(direct, write)
		}
	}
	d.logged, d.page = logged, page
	return logged, page, direct
}

// writeEach stages records in the tree. Of two writes to a key, the later counts.
func (t *writeTx) writeEach(writes []store.Write) (err error) {
	for _, write := range writes {
		if write.Value == nil {
			err = t.erase([]byte(write.Key))
		} else {
			err = t.txn.Set([]byte(write.Key), write.Value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// publish commits, and moves the journal on with the tree.
func (t *writeTx) publish(page []store.Write, settles bool) error {
	d := t.driver
	d.moving.Lock()
	defer d.moving.Unlock()
	err := t.txn.Commit()
	switch {
	case err != nil:
		d.journal = nil // only Badger knows what it holds now
	case settles:
		d.journal = d.journal.next()
	case len(page) > 0:
		d.journal.add(page)
	}
	return err
}
