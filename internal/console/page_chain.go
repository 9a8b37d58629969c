package console

import (
	"errors"
	"net/http"

	"github.com/safe4-proxy/safe4/internal/audit"
	"github.com/safe4-proxy/safe4/internal/report"
)

type chainView struct {
	Head audit.Link
	// Kept is the checkpoint that the server last wrote beside its store.
	Kept audit.Checkpoint
	Key  string
	// Verified is set when every entry was read and hashed for this page.
	Verified bool
	Broken   *audit.BrokenError
	Entries  List[report.Summary]
}

// chainPage holds the store to its last checkpoint and, for a POST, verifies it all.
func (c *Console) chainPage(r *http.Request) (any, error) {
	q := queryOf(r)
	filter, page := report.Filter{Kind: q.text("kind")}, q.pageOfPage()
	kept, err := c.Books.LastCheckpoint()
	if err := errors.Join(q.done(), err); err != nil {
		return nil, err
	}
	view := &chainView{Kept: kept, Key: c.Books.Signer.Key(), Verified: r.Method == http.MethodPost}
	return view, c.Index.Read(r.Context(), func(chain *report.Reader) error {
		view.Head = chain.Head
		err := kept.Holds(chain)
		if err == nil && view.Verified {
			entries := func(visit func([]byte) error) error { return audit.Entries(chain, 0, visit) }
			_, err = audit.Verify(entries, kept, audit.Checkpoint{Sequence: chain.Head.Sequence, Hash: chain.Head.Hash})
		}
		if view.Broken, _ = errors.AsType[*audit.BrokenError](err); view.Broken != nil {
			return nil
		} else if err == nil {
			view.Entries, err = summaries(chain, filter, page)
		}
		return err
	})
}
