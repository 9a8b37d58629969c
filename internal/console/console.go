// Package console is the operator's door. It translates, and holds no rule.
package console

import (
	"bufio"
	"context"
	"errors"
	"net/http"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/safe4-proxy/safe4/internal/audit"
	"github.com/safe4-proxy/safe4/internal/config"
	"github.com/safe4-proxy/safe4/internal/datadir"
	"github.com/safe4-proxy/safe4/internal/reply"
	"github.com/safe4-proxy/safe4/internal/store"
)

const defaultPage, maxPage = 100, 1000

type console struct{ books *datadir.Books }

// New returns the operator's routes.
func New(books *datadir.Books, tokens config.Tokens) http.Handler {
	c := console{books}
	routes := http.NewServeMux()
	routes.Handle("GET /v1/audit", reply.Handler(c.page))
	routes.Handle("GET /v1/audit/export", reply.Handler(c.export))
	routes.Handle("GET /v1/audit/checkpoint", reply.Handler(c.checkpoint))
	routes.Handle("/", reply.NotFound)
	return reply.Handler(func(w http.ResponseWriter, r *http.Request) error {
		if tokens.Operator(config.HashToken(reply.Bearer(r.Header.Get("Authorization")))) == "" {
			w.Header().Set("WWW-Authenticate", `Bearer realm="safe4 console"`)
			return reply.Errorf(http.StatusUnauthorized, "UNAUTHORIZED", "Send an operator's token as Authorization: Bearer TOKEN. The operator option sets one.")
		}
		routes.ServeHTTP(w, r)
		return nil
	})
}

var errPageFull = errors.New("the page is full")

func (c console) page(w http.ResponseWriter, r *http.Request) error {
	after, afterErr := number(r, "after", 0)
	limit, limitErr := number(r, "limit", defaultPage)
	if err := errors.Join(afterErr, limitErr); err != nil {
		return err
	}
	var page struct {
		Data  []jsontext.Value `json:"data"`
		Total uint64           `json:"total"`
	}
	err := c.books.Store.View(r.Context(), func(snapshot store.Snapshot) error {
		head, err := audit.Head(snapshot)
		page.Total = head.Sequence
		return errors.Join(err, audit.Entries(snapshot, after, func(line []byte) error {
			if uint64(len(page.Data)) >= min(limit, maxPage) {
				return errPageFull
			}
			page.Data = append(page.Data, jsontext.Value(line).Clone())
			return nil
		}))
	})
	if err != nil && !errors.Is(err, errPageFull) {
		return err
	}
	reply.JSON(w, http.StatusOK, page)
	return nil
}

func number(r *http.Request, name string, fallback uint64) (uint64, error) {
	text := r.URL.Query().Get(name)
	if text == "" {
		return fallback, nil
	}
	value, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		return 0, reply.Errorf(http.StatusBadRequest, "INVALID_ARGUMENT", "%s must be a whole number.", name)
	}
	return value, nil
}

func (c console) export(w http.ResponseWriter, r *http.Request) error {
	w.Header().Set("Content-Type", "application/jsonl")
	lines := bufio.NewWriterSize(w, 64<<10)
	err := c.books.Store.View(r.Context(), func(snapshot store.Snapshot) error {
		return audit.Entries(snapshot, 0, audit.WriteLines(lines))
	})
	if err != nil || lines.Flush() != nil {
		// A clean end would pass for a whole chain.
		panic(http.ErrAbortHandler)
	}
	return nil
}

func (c console) checkpoint(w http.ResponseWriter, r *http.Request) error {
	signed, err := Sign(r.Context(), c.books)
	if err == nil {
		reply.JSON(w, http.StatusOK, signed)
	}
	return err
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
