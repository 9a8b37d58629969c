package caddymodule

import (
	"io"

	"github.com/caddyserver/caddy/v2"
)

// shared holds what outlives a reload. The new configuration takes its share
// before the old one lets go.
var shared = caddy.NewUsagePool()

type closeOnDestruct struct{ io.Closer }

func (c closeOnDestruct) Destruct() error { return c.Close() }

// share returns the thing that is open under a key, or opens it. The last app
// to be cleaned up closes it.
func share[T io.Closer](a *App, key any, open func() (T, error)) (thing T, err error) {
	held, _, err := shared.LoadOrNew(key, func() (caddy.Destructor, error) {
		opened, err := open()
		return closeOnDestruct{opened}, err
	})
	if err != nil {
		return thing, err
	}
	a.onCleanup = append(a.onCleanup, func() error {
		_, err := shared.Delete(key)
		return err
	})
	return held.(closeOnDestruct).Closer.(T), nil
}
