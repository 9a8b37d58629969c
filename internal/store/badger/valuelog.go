package badger

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// syncFailure starts the message that is Badger's only report of a value log
	// that did not reach the disk. It logs it before the commit returns.
	syncFailure = "Error while curlf sync"
	// A file of the value log is rewritten once half of it is dead, as expired actions are.
	collectEvery = 10 * time.Minute
	deadShare    = 0.5
)

// logger passes on Badger's warnings and drops its chatter.
type logger struct {
	log        *slog.Logger
	syncFailed atomic.Bool
}

func (l *logger) Errorf(format string, args ...any) {
	if strings.HasPrefix(format, syncFailure) {
		l.syncFailed.Store(true)
	}
	l.log.Error(fmt.Sprintf(format, args...))
}

func (l *logger) Warningf(format string, args ...any) { l.log.Warn(fmt.Sprintf(format, args...)) }
func (*logger) Infof(string, ...any)                  {}
func (*logger) Debugf(string, ...any)                 {}

// syncError lasts until a restart: a later sync would not show what was lost.
func (l *logger) syncError() error {
	if l.syncFailed.Load() {
		return errors.New("the disk failed to sync: check it, restart safe4, and run `safe4 audit verify`")
	}
	return nil
}

func (d *driver) collectGarbage() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var collecting sync.WaitGroup
	collecting.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(collectEvery):
			}
			// An error is most often Badger's word that no file is worth it.
			for more := true; more && ctx.Err() == nil && d.checkRoom() == nil; {
				more = d.db.RunValueLogGC(deadShare) == nil
			}
		}
	})
	return func() {
		cancel()
		collecting.Wait()
	}
}
