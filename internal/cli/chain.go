package cli

import (
	"context"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/safe4-proxy/safe4/internal/audit"
	"github.com/safe4-proxy/safe4/internal/console"
	"github.com/safe4-proxy/safe4/internal/datadir"
	"github.com/safe4-proxy/safe4/internal/store"
)

// chain is the audit chain of a running server, or of a stopped one's store.
type chain struct {
	// books is nil for a running server.
	books *datadir.Books
}

// withChain opens the store in a data folder or, with none, uses the console.
func withChain(ctx context.Context, data string, use func(chain) error) error {
	if data == "" {
		return use(chain{})
	}
	dir, err := datadir.At(data)
	if err != nil {
		return err
	}
	books, err := dir.OpenStopped(ctx, warnings())
	if err != nil {
		return err
	}
	defer books.Close()
	return use(chain{books})
}

func (c chain) entries(ctx context.Context, visit func(line []byte) error) error {
	if c.books != nil {
		return c.books.Store.View(ctx, func(snapshot store.Snapshot) error { return audit.Entries(snapshot, 0, visit) })
	}
	export, err := callConsole(ctx, http.MethodGet, "/v1/audit/export", nil)
	if err != nil {
		return err
	}
	defer export.Close()
	return audit.ReadExport(export, visit)
}

func (c chain) checkpoint(ctx context.Context) (signed console.Checkpoint, err error) {
	if c.books == nil {
		err = askConsole(ctx, http.MethodGet, "/v1/audit/checkpoint", nil, &signed)
		return signed, err
	}
	return console.Sign(ctx, c.books)
}

// entriesWithProgress is chain.entries for a person who waits.
func (c chain) entriesWithProgress(cmd *cobra.Command, start func(*cobra.Command, string, func() int64) *progress, visit func([]byte) error) error {
	shown := start(cmd, "Reading entries", func() int64 {
		head, _ := c.checkpoint(cmd.Context()) // without it, only the count is shown
		return int64(head.Sequence)            //nolint:gosec // no chain is that long
	})
	defer shown.stop()
	return c.entries(cmd.Context(), shown.counting(visit))
}
