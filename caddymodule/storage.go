package caddymodule

import (
	"errors"
	"fmt"
	"strings"

	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

	"github.com/safe4-proxy/safe4/internal/audit"
	"github.com/safe4-proxy/safe4/internal/datadir"
	"github.com/safe4-proxy/safe4/internal/store/postgres"
)

// Storage holds what replicas must have in common.
type Storage struct {
	// Store is a database that replicas share. Default: Badger in the data folder.
	Store *Store `json:"store,omitempty"`
	// CheckpointKey signs checkpoints. `safe4 audit keygen` makes one. It takes
	// {env.NAME} and {file.PATH}. Default: made once, in the data folder.
	CheckpointKey string `json:"checkpoint_key,omitempty"`
	// CA is the root of the certificates that agents see. Default: made once,
	// in the data folder.
	CA *CA `json:"ca,omitempty"`

	location datadir.Location
}

// Store is a PostgreSQL database.
type Store struct {
	// Postgres is its URL. It takes {env.NAME} and {file.PATH}.
	Postgres string `json:"postgres"`
	// Account is for `safe4 mcp`, whose accounts each have a queue of their own.
	Account string `json:"account,omitempty"`
}

func (s *Storage) options(*caddyfile.Dispenser) options {
	return options{
		"checkpoint_key": word("KEY", &s.CheckpointKey),
		"store": {usage: "postgres URL", least: 1, most: 2, parse: func(args []string) error {
			switch {
			case args[0] == "postgres" && len(args) == 2:
				s.Store = &Store{Postgres: args[1]}
			case args[0] != "badger" || len(args) == 2:
				return errors.New("write this line as: store postgres {env.DATABASE_URL}, or leave it out for Badger")
			}
			return nil
		}},
		"ca": {usage: "CERTIFICATE_FILE KEY_FILE", least: 2, most: 2, parse: func(args []string) error {
			s.CA = &CA{args[0], args[1]}
			return nil
		}},
	}
}

func (s *Storage) provision(a *App) (err error) {
	if s.location, err = a.Location(); err != nil || s.CA == nil {
		return err
	}
	if err := s.CA.provision(); err != nil {
		return fmt.Errorf("ca: %w", err)
	}
	return nil
}

func (*Storage) start(*App) error { return nil }

// Location says where the app's store is, and opens nothing.
func (a *App) Location() (location datadir.Location, err error) {
	if location.Dir, err = a.Dir(); err != nil {
		return location, err
	}
	if a.Store != nil {
		location.Account = a.Store.Account
		var password string
		if location.Postgres, err = a.expandSecret(a.Store.Postgres); err == nil {
			password, err = postgres.Password(location.Postgres)
		}
		if err != nil {
			return location, fmt.Errorf("store: %w", err)
		}
		// It may have a variable of its own, which exec must keep from its child.
		a.secrets = append(a.secrets, writtenSecret{"{env.PGPASSWORD}", password})
	}
	if a.CheckpointKey != "" {
		if location.CheckpointKey, err = a.expandSecret(a.CheckpointKey); err == nil {
			_, err = audit.NewSigner(location.CheckpointKey)
		}
		if err != nil {
			return location, fmt.Errorf("checkpoint_key: %w", err)
		}
	}
	return location, nil
}

// openBooks opens the store, or joins the configuration before this one in using it.
func (a *App) openBooks() (*datadir.Books, error) {
	key := a.location
	key.CheckpointKey = ""
	books, err := share(a, key, func() (*datadir.Books, error) { return a.location.Open(a.ctx, a.log) })
	if err == nil && a.location.CheckpointKey != "" && !strings.HasSuffix(a.location.CheckpointKey, books.Signer.Key()) {
		err = errors.New("checkpoint_key has changed, which takes a restart and not a reload")
	}
	return books, err
}
