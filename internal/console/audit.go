package console

import (
	"bufio"
	"context"
	"net/http"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/safe4-proxy/safe4/internal/audit"
	"github.com/safe4-proxy/safe4/internal/datadir"
	"github.com/safe4-proxy/safe4/internal/store"
)

// Entries is the answer of GET /v1/audit. Each is a line of the chain, byte for byte.
type Entries = List[jsontext.Value]

func (c *Console) listEntries(r *http.Request) (list Entries, err error) {
	q := queryOf(r)
	after, limit, task := q.number("after", 0), q.limit(), q.text("task_id")
	if err := q.done(); err != nil {
		return list, err
	}
	err = c.Books.Store.View(r.Context(), func(snapshot store.Snapshot) error {
		return audit.Entries(snapshot, 0, func(line []byte) error {
			if task == "" || gjson.GetBytes(line, "task_id").Str == task {
				if list.Total++; len(list.Data) < limit && gjson.GetBytes(line, "sequence_number").Uint() > after {
					list.Data = append(list.Data, jsontext.Value(line).Clone())
				}
			}
			return nil
		})
	})
	return list, err
}

func (c *Console) export(w http.ResponseWriter, r *http.Request) error {
	w.Header().Set("Content-Type", "application/jsonl")
	lines := bufio.NewWriterSize(w, 64<<10)
	err := c.Books.Store.View(r.Context(), func(snapshot store.Snapshot) error {
		return audit.Entries(snapshot, 0, audit.WriteLines(lines))
	})
	if err != nil || lines.Flush() != nil {
		// A clean end would pass for a whole chain.
		panic(http.ErrAbortHandler)
	}
	return nil
}

func (c *Console) checkpoint(r *http.Request) (Checkpoint, error) { return Sign(r.Context(), c.Books) }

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
