package badger

import (
	"os"

	"golang.org/x/sys/unix"
)

// cacheAhead has the kernel cache the holes after a file's data in single pages.
// Its own read-ahead would use folios of up to megabytes, and each sync of a
// mapped file writes every folio that it touched, whole. A failure only costs that.
func cacheAhead(path string) {
	file, err := os.Open(path) //nolint:gosec // a file of the store
	if err != nil {
		return
	}
	defer file.Close()
	end, err := file.Seek(0, unix.SEEK_HOLE)
	// The kernel cuts each advice down to the disk's read-ahead, which is seldom less than this.
	const step = 128 << 10
	for at := end; err == nil && at < end+aheadBytes; at += step {
		err = unix.Fadvise(int(file.Fd()), at, step, unix.FADV_WILLNEED)
	}
}
