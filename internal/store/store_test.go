package store_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/safe4-proxy/safe4/internal/store"
	"github.com/safe4-proxy/safe4/internal/store/storetest"
)

func TestStoreInMemory(t *testing.T) {
	storetest.Run(t, func(*testing.T) storetest.Database {
		memory := new(storetest.Memory)
		return func() store.Driver { return memory }
	})
}

func TestFullQueueRefusesAtOnce(t *testing.T) {
	s := storetest.Open(t, new(storetest.Memory))
	working, release := make(chan struct{}), make(chan struct{})
	defer close(release)
	s.UpdateLater(func(*store.Tx) error { close(working); <-release; return nil })
	<-working
	nothing := func(*store.Tx) error { return nil }
	for range store.QueueLength {
		s.UpdateLater(nothing)
	}
	if err := s.Update(t.Context(), nothing); !errors.Is(err, store.ErrBusy) {
		t.Errorf("got %v", err)
	}
}

func TestDamagedRecordIsAnErrorAndNeverZero(t *testing.T) {
	s := storetest.Open(t, new(storetest.Memory))
	storetest.Update(t, s, func(tx *store.Tx) error { tx.Save("spent", store.Raw("{")); return nil })
	err := s.Update(t.Context(), func(tx *store.Tx) error {
		_, _, _ = store.Load[int](tx, "spent")
		_, _, err := store.Load[int](tx, "spent")
		return err
	})
	if err == nil || !strings.Contains(err.Error(), `"spent" is damaged`) {
		t.Errorf("got %v", err)
	}
}
