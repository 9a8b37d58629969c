// Package datadir lays out the folder that holds safe4's store, keys and CA.
package datadir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2/maybe"

	"github.com/safe4-proxy/safe4/internal/config"
)

// Dir is the absolute path of a data folder.
type Dir string

// The names in a data folder.
const (
	storeFolder    = "store"
	tokensFolder   = "tokens"
	keyFile        = "checkpoint.key"
	checkpointFile = "checkpoint"
	hooksFolder    = "hooks"
	settingsFile   = "agents.json"
	// CAFile is the certificate that agents trust.
	CAFile     = "ca.pem"
	bundleFile = "ca-bundle.pem"
)

// At returns the data folder at a path.
func At(path string) (Dir, error) {
	if rest, found := strings.CutPrefix(path, "~/"); found {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", err
		}
		path = filepath.Join(home, rest)
	}
	absolute, err := filepath.Abs(path)
	return Dir(absolute), err
}

// Path is the path of a name in the folder.
func (d Dir) Path(name string) string { return filepath.Join(string(d), name) }

// Create makes the folder, for its owner alone.
func (d Dir) Create() error {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return fmt.Errorf("making the data folder: %w", err)
	}
	// A folder that holds others' files is not safe4's to close, and a mounted
	// volume may not allow it. All that is secret is closed file by file anyway.
	if names, err := os.ReadDir(string(d)); err == nil && (len(names) == 0 || d.hasStore()) {
		_ = os.Chmod(string(d), 0o700) //nolint:gosec // a folder needs its x bit
	}
	return nil
}

func (d Dir) hasStore() bool {
	_, err := os.Stat(d.Path(storeFolder))
	return err == nil
}

// Write replaces a file whole, or not at all.
func (d Dir) Write(name string, content []byte, mode os.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(d.Path(name)), 0o700); err != nil {
		return err
	}
	return maybe.WriteFile(d.Path(name), content, mode)
}

// secret reads a secret file, which it first makes if there is none.
func (d Dir) secret(name string, generate func() (string, error)) (string, error) {
	stored, err := os.ReadFile(d.Path(name))
	if !errors.Is(err, fs.ErrNotExist) {
		return strings.TrimSpace(strings.TrimPrefix(string(stored), "\ufeff")), err
	}
	made, err := generate()
	if err != nil {
		return "", err
	}
	return strings.TrimSpace(made), d.Write(name, []byte(made), 0o600)
}

// Token returns the token of an agent that the configuration gives none. It is
// made once. Deleting its file and reloading makes a new one.
func (d Dir) Token(agent string) (string, error) {
	return d.secret(filepath.Join(tokensFolder, agent), func() (string, error) { return config.NewToken() + "\n", nil })
}
