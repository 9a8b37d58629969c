package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// stallTimeout ends a download that has stopped, so that a network which drops
// packets does not hold up start-up for long.
var stallTimeout = 30 * time.Second

// Cached returns the model's folder in the user's cache, and fills it if needed.
func (m Model) Cached(ctx context.Context, progress io.Writer) (string, error) {
	dir, err := m.CacheDir()
	if err != nil {
		return "", err
	}
	return dir, m.Pull(ctx, dir, progress)
}

// Pull downloads the files that a folder lacks or holds damaged. It obeys
// HF_ENDPOINT and HF_HUB_OFFLINE. Progress may be nil.
func (m Model) Pull(ctx context.Context, dir string, progress io.Writer) error {
	for _, file := range m.Files {
		if file.verify(dir) == nil {
			continue
		}
		if offline, _ := strconv.ParseBool(os.Getenv("HF_HUB_OFFLINE")); offline {
			return fmt.Errorf("%s is not in %s, and HF_HUB_OFFLINE forbids a download", file.Name, dir)
		}
		endpoint := strings.TrimRight(cmp.Or(os.Getenv("HF_ENDPOINT"), "https://huggingface.co"), "/")
		address := strings.Join([]string{endpoint, m.Name, "resolve", m.Revision, file.Name}, "/")
		if err := file.download(ctx, address, dir, progress); err != nil {
			return fmt.Errorf("downloading %s of %s: %w", file.Name, m.Name, err)
		}
	}
	return nil
}

func (f File) download(ctx context.Context, address, dir string, progress io.Writer) error {
	// A model is public, and one user often pulls it for another to run.
	if err := os.MkdirAll(dir, 0o755); err != nil { //nolint:gosec // see above
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stalled := time.AfterFunc(stallTimeout, func() { cancel(fmt.Errorf("nothing arrived for %s", stallTimeout)) })
	defer stalled.Stop()

	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, http.NoBody) //nolint:gosec // the operator chooses the hub
	if err != nil {
		return errors.New("HF_ENDPOINT is not a URL")
	}
	response, err := http.DefaultClient.Do(request) //nolint:gosec // as above
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %s", request.URL.Host, response.Status)
	}
	bar := newBar(progress, f, func() { stalled.Reset(stallTimeout) })
	defer bar.finish()
	return f.store(dir, io.TeeReader(response.Body, bar))
}

// store gives a file its name only once it is whole and checked. A running
// server that has the old one mapped keeps it, and two pulls can overlap.
func (f File) store(dir string, content io.Reader) error {
	pattern := f.Name + ".*.partial"
	abandoned, _ := fs.Glob(os.DirFS(dir), pattern)
	for _, name := range abandoned {
		// A pull that is still running would have written to its file by now.
		if info, err := os.Stat(filepath.Join(dir, name)); err == nil && time.Since(info.ModTime()) > 2*stallTimeout {
			_ = os.Remove(filepath.Join(dir, name))
		}
	}
	partial, err := os.CreateTemp(dir, pattern)
	if err != nil {
		return err
	}
	defer os.Remove(partial.Name())
	if err := errors.Join(f.copyChecked(partial, content), partial.Chmod(0o644), partial.Close()); err != nil {
		return err
	}
	return os.Rename(partial.Name(), filepath.Join(dir, f.Name))
}
