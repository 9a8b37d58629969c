package badger

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"
)

const (
	// aheadBytes is how far past their ends the logs are kept ready.
	aheadBytes = 2 << 20
	// clockTick is the coarsest step of the kernel's clock for files.
	clockTick = 10 * time.Millisecond
)

// files does for Badger's folder what Badger does not.
type files struct {
	dir *os.File
	// synced is the folder's modification time when it was last synced.
	synced time.Time
	// open is the newest write-ahead log and value log.
	open map[string]string
	// written counts the bytes committed since they were last made ready.
	written   int
	freeBytes func(dir string) (uint64, error)
}

func (f *files) checkRoom() error {
	free, err := f.freeBytes(f.dir.Name())
	if err == nil && free < MinFreeBytes {
		err = fmt.Errorf("the disk has %d MiB free and the store needs %d MiB", free>>20, MinFreeBytes>>20)
	}
	return err
}

// committed makes the names of new logs durable, and the logs ready for more.
func (f *files) committed(bytes int) error {
	info, err := f.dir.Stat()
	if err != nil || runtime.GOOS == "windows" {
		return err
	}
	if f.written += bytes; !info.ModTime().Equal(f.synced) {
		if err := f.dir.Sync(); err != nil {
			return err
		}
		// A file made within the same tick of the clock would leave the time as it is.
		if time.Since(info.ModTime()).Abs() > clockTick {
			f.synced = info.ModTime()
		}
		f.written = aheadBytes
		f.findLogs()
	}
	if f.written >= aheadBytes/4 {
		f.written = 0
		for _, name := range f.open {
			cacheAhead(filepath.Join(f.dir.Name(), name))
		}
	}
	return nil
}

// unflushedBytes is the size of the memtables that a crash left in a folder.
// Badger ends the process if it must read one into a smaller one.
func unflushedBytes(dir string) (size int64) {
	all, _ := os.ReadDir(dir)
	for _, file := range all {
		if info, err := file.Info(); err == nil && filepath.Ext(file.Name()) == ".mem" {
			size = max(size, info.Size()/2) // its log is made twice as large
		}
	}
	return size
}

func (f *files) findLogs() {
	all, _ := os.ReadDir(f.dir.Name()) // in order, so the newest comes last
	f.open = map[string]string{}
	for _, file := range all {
		if _, kind, _ := strings.Cut(file.Name(), "."); kind == "mem" || kind == "vlog" {
			f.open[kind] = file.Name()
		}
	}
}
