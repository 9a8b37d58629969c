package console

import (
	"bufio"
	"context"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/safe4-proxy/safe4/internal/audit"
	"github.com/safe4-proxy/safe4/internal/datadir"
	"github.com/safe4-proxy/safe4/internal/report"
	"github.com/safe4-proxy/safe4/internal/store"
)

// Entries is the answer of GET /v1/audit. Each is a line of the chain.
type Entries = List[jsontext.Value]

func (c *Console) listEntries(r *http.Request) (list Entries, err error) {
	q := queryOf(r)
	filter, page := q.filter(c.Firewall.Time()), q.page(false)
	filter.Kind, filter.Stage = strings.ToLower(q.text("kind")), strings.ToLower(q.text("stage"))
	if err := q.done(); err != nil {
		return list, err
	}
	err = c.Index.Read(r.Context(), func(chain *report.Reader) error {
		found, err := chain.Find(filter, page)
		if err == nil {
			list, err = listOf(found, func(sequence uint64) (jsontext.Value, error) { return audit.Entry(chain, sequence) })
		}
		return err
	})
	return list, err
}

func (c *Console) export(w http.ResponseWriter, r *http.Request) error {
	return download(w, "audit.jsonl", func(out *bufio.Writer) error {
		return c.Books.Store.View(r.Context(), func(snapshot store.Snapshot) error {
			return audit.Entries(snapshot, 0, audit.WriteLines(out))
		})
	})
}

func (c *Console) backUp(w http.ResponseWriter, r *http.Request) error {
	return download(w, "backup.gz", func(out *bufio.Writer) error { return c.Books.Backup(r.Context(), out) })
}

// reindex answers with the head of the chain that is now indexed.
func (c *Console) reindex(r *http.Request) (head audit.Link, err error) {
	if err := c.Index.Rebuild(r.Context()); err != nil {
		return head, err
	}
	err = c.Index.Read(r.Context(), func(chain *report.Reader) error {
		head = chain.Head
		return nil
	})
	return head, err
}

func (c *Console) checkpoint(r *http.Request) (Checkpoint, error) { return Sign(r.Context(), c.Books) }

func (c *Console) downloadCheckpoint(w http.ResponseWriter, r *http.Request) error {
	return download(w, "checkpoint.txt", func(out *bufio.Writer) error {
		signed, err := c.checkpoint(r)
		_, _ = out.WriteString(signed.Checkpoint) // the writer keeps its error
		return err
	})
}

// Sign makes a checkpoint of the chain's head.
func Sign(ctx context.Context, books *datadir.Books) (Checkpoint, error) {
	head, signed, err := books.Checkpoint(ctx)
	return Checkpoint{head, string(signed), books.Signer.Key()}, err
}

// Checkpoint is the answer of GET /v1/audit/checkpoint.
type Checkpoint struct {
	audit.Link
	Checkpoint string `json:"checkpoint"`
	Key        string `json:"key"`
}
