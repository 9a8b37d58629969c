package console

import (
	"context"
	"net/http"

	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/internal/store"
)

// Freezes is the answer of the freeze routes: all that is now frozen.
type Freezes = List[firewall.Frozen]

type freezeChange func(context.Context, firewall.Target, firewall.Actor) ([]firewall.Frozen, error)

func changeFreeze(change freezeChange) func(*http.Request) (Freezes, error) {
	return func(r *http.Request) (Freezes, error) {
		var target firewall.Target
		if err := readJSON(r, &target, false); err != nil {
			return Freezes{}, err
		}
		frozen, err := change(r.Context(), target, actorOf(r))
		return Freezes{Data: frozen, Total: len(frozen)}, err
	}
}

func (c *Console) listFreezes(r *http.Request) (list Freezes, err error) {
	err = c.Books.Store.Read(r.Context(), func(snapshot store.Snapshot) error {
		list.Data, err = firewall.Freezes(snapshot)
		list.Total = len(list.Data)
		return err
	})
	return list, err
}
