package match

import (
	"cmp"
	"context"
	"log/slog"
	"path/filepath"
	"sync"

	"github.com/safe4-proxy/safe4/internal/match/hub"
)

var noLog = slog.New(slog.DiscardHandler)

// Open returns the matcher that the config asks for, and downloads the model if
// it must. If that fails, it logs why and returns the word-level scorer; only a
// mistake in the config, or a broken folder that it names, is an error.
func Open(ctx context.Context, c Config) (Matcher, error) {
	if err := c.Validate(); err != nil {
		return nil, err
	}
	c.Logger = cmp.Or(c.Logger, noLog)
	s, err := c.openScorer(ctx)
	if err != nil {
		return nil, err
	}
	var r *referee
	if c.Judge != nil {
		if r, err = newReferee(c.Judge, c.Logger); err != nil {
			return nil, err
		}
	}
	return newPipeline(s, r, c.Logger), nil
}

func (c Config) openScorer(ctx context.Context) (scorer, error) {
	if c.Model == ModelOff {
		return wordScorer{}, nil
	}
	dir, err := c.folder()
	if err != nil {
		return nil, err
	}
	if dir != "" {
		s, err := c.load(dir, func() error { return hub.Pinned.Verify(dir) })
		return s, brokenFolder(dir, err)
	}
	if dir, err = hub.Pinned.CacheDir(); err == nil {
		var s scorer
		if s, err = c.load(dir, func() error { return hub.Pinned.Pull(ctx, dir, c.Progress) }); err == nil {
			return s, nil
		}
	}
	c.Logger.Warn("no model, so purchases are matched by their words alone, and more are refused or held; "+
		"run `safe4 model pull` and reload, or set the model to off", "error", err)
	return wordScorer{}, nil
}

// loaded holds the models of this process by folder. They outlive a config, so a
// reload reads no file and keeps the readings made so far.
var loaded = struct {
	sync.Mutex
	scorers map[string]*meaningScorer
}{scorers: map[string]*meaningScorer{}}

// load calls prepare before it first reads a folder.
func (c Config) load(dir string, prepare func() error) (scorer, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	loaded.Lock()
	defer loaded.Unlock()
	if loaded.scorers[dir] == nil {
		if err := prepare(); err != nil {
			return nil, err
		}
		s, err := newMeaningScorer(dir)
		if err != nil {
			return nil, err
		}
		loaded.scorers[dir] = s
	}
	return loaded.scorers[dir], nil
}
