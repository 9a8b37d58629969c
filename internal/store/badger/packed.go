package badger

import (
	"encoding/binary"
	"fmt"
	"io"
	"slices"

	"github.com/dgraph-io/badger/v4"
	"github.com/klauspost/compress/s2"

	"github.com/safe4-proxy/safe4/internal/store"
)

// packedMark is the user metadata of an item that holds several writes: S2 of each
// key and value behind a varint. That is the length plus one, or zero for no value.
// The writes of one commit are much alike, and its cost is mostly that of its bytes.
const packedMark = 1

// packer keeps its memory from one item to the next.
type packer struct {
	text []byte
	// packed holds the items of one transaction.
	packed []byte
}

func (p *packer) set(txn *badger.Txn, key string, writes []store.Write) error {
	p.text = p.text[:0]
	for _, write := range writes {
		p.text = append(binary.AppendUvarint(p.text, uint64(len(write.Key))+1), write.Key...)
		if write.Value == nil {
			p.text = append(p.text, 0)
		} else {
			p.text = append(binary.AppendUvarint(p.text, uint64(len(write.Value))+1), write.Value...)
		}
	}
	start := len(p.packed)
	p.packed = slices.Grow(p.packed, s2.MaxEncodedLen(len(p.text)))
	item := s2.Encode(p.packed[start:cap(p.packed)], p.text)
	p.packed = p.packed[:start+len(item)]
	return txn.SetEntry(badger.NewEntry([]byte(key), item).WithMeta(packedMark))
}

// each visits the writes packed in an item, or else the item itself. A value is
// valid until the next item.
func (p *packer) each(item *badger.Item, visit func(key string, value []byte) error) error {
	if erased(item) {
		return nil
	}
	return item.Value(func(value []byte) (err error) {
		if item.UserMeta() != packedMark {
			return visit(string(item.Key()), value)
		}
		p.text, err = s2.Decode(p.text[:cap(p.text)], value)
		for rest := p.text; err == nil && len(rest) > 0; {
			var key []byte
			if key, rest, err = cutField(rest); err == nil {
				value, rest, err = cutField(rest)
			}
			if err != nil {
				break
			} else if err := visit(string(key), value); err != nil {
				return err
			}
		}
		if err != nil {
			return fmt.Errorf("the stored records at %q are damaged: %w", item.Key(), err)
		}
		return nil
	})
}

func cutField(text []byte) (field, rest []byte, err error) {
	size, start := binary.Uvarint(text)
	switch {
	case start <= 0 || size > uint64(len(text[start:]))+1:
		return nil, nil, io.ErrUnexpectedEOF
	case size == 0:
		return nil, text[start:], nil
	}
	return text[start:][: size-1 : size-1], text[start:][size-1:], nil
}

// readItem returns what each visits, in memory of its own.
func readItem(item *badger.Item) (writes []store.Write, err error) {
	err = new(packer).each(item, func(key string, value []byte) error {
		if item.UserMeta() != packedMark {
			value = append([]byte{}, value...)
		}
		writes = append(writes, store.Write{Key: key, Value: value})
		return nil
	})
	return writes, err
}
