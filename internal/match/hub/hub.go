// Package hub finds the sentence encoder's files: in a folder, in the user's
// cache, or on the Hugging Face hub.
package hub

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/safe4-proxy/safe4/internal/match/encoder"
)

// Model is one revision of a model, with the checksums of its files.
type Model struct {
	Name, Revision string
	Files          []File
}

// File is one file of a model.
type File struct {
	Name, SHA256 string
	Bytes        int64
}

// Pinned is the model that the matcher was trained and measured with.
var Pinned = Model{
	Name:     "sentence-transformers/all-MiniLM-L6-v2",
	Revision: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
	Files: []File{
		{encoder.VocabularyFile, "07eced375cec144d27c900241f3e339478dec958f92fddbc551f295c992038a3", 231_508},
		{encoder.WeightsFile, "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db", 90_868_376},
	},
}

var errChecksum = errors.New("wrong checksum: the file is damaged, or belongs to another model")

// CacheDir returns the folder in which the model is kept for this user.
func (m Model) CacheDir() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("no cache directory for the model: %w", err)
	}
	return filepath.Join(cache, "safe4", "models", strings.ReplaceAll(m.Name, "/", "--"), m.Revision), nil
}

// Present checks that a folder has the model's files, without reading them.
func (m Model) Present(dir string) error {
	for _, file := range m.Files {
		info, err := os.Stat(filepath.Join(dir, file.Name))
		if err != nil {
			return err
		}
		if info.Size() != file.Bytes {
			return fmt.Errorf("%s has %d bytes, but that of %s has %d", file.Name, info.Size(), m.Name, file.Bytes)
		}
	}
	return nil
}

// Verify checks the files in a folder against their checksums.
func (m Model) Verify(dir string) error {
	for _, file := range m.Files {
		if err := file.verify(dir); err != nil {
			return fmt.Errorf("%s: %w", file.Name, err)
		}
	}
	return nil
}

func (f File) verify(dir string) error {
	stored, err := os.Open(filepath.Clean(filepath.Join(dir, f.Name)))
	if err != nil {
		return err
	}
	defer stored.Close()
	return f.copyChecked(io.Discard, stored)
}

// copyChecked stops one byte past the expected size, however much there is.
func (f File) copyChecked(to io.Writer, from io.Reader) error {
	hash := sha256.New()
	if _, err := io.Copy(io.MultiWriter(to, hash), io.LimitReader(from, f.Bytes+1)); err != nil {
		return err
	}
	if hex.EncodeToString(hash.Sum(nil)) != f.SHA256 {
		return errChecksum
	}
	return nil
}
