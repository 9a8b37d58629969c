package store

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/klauspost/compress/gzip"
)

// A backup is gzip of: backupHeader, then each key and value behind its length
// as a varint, then a length of zero. It is the same for every driver.
const backupHeader = "safe4 backup\nformat %d\n"

const (
	// unfinishedFormat marks a store that a restore is filling.
	unfinishedFormat = -1
	maxRecordBytes   = 64 << 20
	restoreBatch     = 2000
)

// Backup writes all of a snapshot.
func Backup(from Snapshot, to io.Writer) error {
	packed, _ := gzip.NewWriterLevel(to, gzip.BestSpeed) // fails only for a bad level
	out := bufio.NewWriterSize(packed, 64<<10)
	fmt.Fprintf(out, backupHeader, Format)
	field := func(data []byte) error {
		_, _ = out.Write(binary.AppendUvarint(out.AvailableBuffer(), uint64(len(data)))) // the writer keeps its error
		_, err := out.Write(data)
		return err
	}
	err := from.Scan("", "", func(key string, value []byte) error {
		if key == formatKey {
			return nil
		}
		return errors.Join(field([]byte(key)), field(value))
	})
	if err != nil {
		return err // with no end, the file cannot pass for whole
	}
	return errors.Join(field(nil), out.Flush(), packed.Close())
}

// ReadBackup visits each record. Only a nil result shows that the backup is whole.
func ReadBackup(backup io.Reader, visit func(Write) error) error {
	var in *bufio.Reader
	var format int
	unpacked, err := gzip.NewReader(backup)
	if err == nil {
		in = bufio.NewReaderSize(unpacked, 64<<10)
		_, err = fmt.Fscanf(in, backupHeader, &format)
	}
	if err != nil {
		return errors.New("this is not a safe4 backup: make one with `safe4 backup FILE`")
	} else if !readable(format) {
		return fmt.Errorf("the backup has format %d and this safe4 reads format %d: use a newer safe4", format, Format)
	}
	for {
		var key, value []byte
		if key, err = readField(in); err == nil && len(key) == 0 {
			// Reading to the end makes gzip compare its checksum.
			if _, err = io.Copy(io.Discard, in); err == nil {
				return nil
			}
		} else if err == nil {
			value, err = readField(in)
		}
		if err != nil {
			return fmt.Errorf("the backup is cut short or damaged: %w", err)
		} else if err := visit(Write{Key: string(key), Value: value}); err != nil {
			return err
		}
	}
}

func readField(in *bufio.Reader) ([]byte, error) {
	size, err := binary.ReadUvarint(in)
	if err != nil {
		return nil, err
	} else if size > maxRecordBytes {
		return nil, errors.New("a record is too large")
	}
	data := make([]byte, size)
	_, err = io.ReadFull(in, data)
	return data, err
}

// Restore fills a database from a backup, in place of all that it holds. Unless
// it holds an unfinished restore, mayReplace must agree. Until the last record is
// in and verify has passed, no store uses the database.
func Restore(ctx context.Context, into Driver, backup io.Reader, mayReplace, verify func(Snapshot) error) error {
	view := func(read func(Snapshot) error) error {
		snapshot, err := into.Snapshot(ctx)
		if err != nil {
			return err
		}
		defer snapshot.Release()
		return read(snapshot)
	}
	batch := &bulkWriter{ctx: ctx, into: into}
	clearOld := func(old Snapshot) error {
		return old.Scan("", "", func(key string, _ []byte) error {
			if key == formatKey {
				return nil
			}
			return batch.add(Write{Key: key})
		})
	}
	for _, step := range []func() error{
		func() error { return claim(ctx, into, mayReplace) },
		func() error { return view(clearOld) }, batch.flush,
		func() error { return ReadBackup(backup, batch.add) }, batch.flush,
		func() error { return view(verify) },
	} {
		if err := step(); err != nil {
			return err
		}
	}
	return errors.Join(batch.add(formatMark(Format)), batch.flush())
}

func formatMark(format int) Write { return Write{Key: formatKey, Value: []byte(strconv.Itoa(format))} }

// claim closes a database to every store. It looks and marks in one transaction,
// so that a replica that is running can commit nothing in between.
func claim(ctx context.Context, into Driver, mayReplace func(Snapshot) error) error {
	tx, err := into.Begin(ctx)
	if err != nil {
		return err
	}
	defer tx.Release()
	format, err := checkFormat(tx)
	if format != 0 && err == nil {
		err = mayReplace(tx)
	}
	if err != nil && !errors.Is(err, errUnfinished) {
		return err
	}
	return tx.Commit([]Write{formatMark(unfinishedFormat)})
}

// bulkWriter commits writes in batches that any driver takes.
type bulkWriter struct {
	ctx    context.Context
	into   Driver
	writes []Write
	bytes  int
}

func (b *bulkWriter) add(write Write) error {
	b.writes, b.bytes = append(b.writes, write), b.bytes+len(write.Key)+len(write.Value)
	if b.bytes < maxBatchBytes && len(b.writes) < restoreBatch {
		return nil
	}
	return b.flush()
}

func (b *bulkWriter) flush() error {
	tx, err := b.into.Begin(b.ctx)
	if err != nil {
		return err
	}
	defer tx.Release()
	writes := b.writes
	b.writes, b.bytes = nil, 0
	return tx.Commit(writes)
}
