package datadir

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
)

// maxSocketPath is the shortest limit among systems on a unix socket's path.
const maxSocketPath = 100

// Socket is the path of a unix socket that belongs to this folder, in a folder
// that only this user can open. With create set, that folder is made.
func (d Dir) Socket(name string, create bool) (string, error) {
	folder := d.Path("run")
	if len(folder)+len(name) >= maxSocketPath {
		folder = filepath.Join(os.TempDir(), fmt.Sprintf("safe4-%.6x", sha256.Sum256([]byte(folder))))
	}
	path := filepath.Join(folder, name)
	if !create {
		return path, nil
	}
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return path, err
	}
	// This fails for a folder that another user has made.
	return path, os.Chmod(folder, 0o700) //nolint:gosec // a folder needs its x bit
}
