package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/spf13/cobra"

	"github.com/safe4-proxy/safe4/caddymodule"
	"github.com/safe4-proxy/safe4/internal/datadir"
	"github.com/safe4-proxy/safe4/internal/embedded"
	"github.com/safe4-proxy/safe4/internal/match"
	"github.com/safe4-proxy/safe4/internal/store/postgres"
)

const (
	// takeOverEvery is how soon a survivor resumes the queue of a process that has gone.
	takeOverEvery = 200 * time.Millisecond
	redialEvery   = 25 * time.Millisecond
)

// standalone gives `safe4 mcp` a server with a store of its own. The processes
// that share a data folder elect one to serve them all over a unix socket.
func standalone(cmd *cobra.Command) (client *http.Client, baseURL, token string, stop func() error, err error) {
	policy, agent, err := readPolicy(cmd, "desktop", filepath.Join(caddymodule.DefaultData(), "mcp"))
	if err != nil {
		return nil, "", "", nil, err
	}
	if actionsOnly() {
		if err = usePostgres(&policy.App); err != nil {
			return nil, "", "", nil, err
		}
	} else if policy.App.Store != nil {
		return nil, "", "", nil, errors.New("this configuration names a firewall's database, whose keys an agent's side must not hold: use SAFE4_URL")
	}
	s, err := newSharedServer(policy)
	if err != nil {
		return nil, "", "", nil, err
	}
	if token, err = s.token(agent); err != nil {
		return nil, "", "", nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	serving.Go(func() { s.serve(ctx) })
	stop = func() error {
		cancel()
		serving.Wait()
		return s.failure
	}
	// A connection that is kept could lead to a process that has gone.
	return &http.Client{Transport: &http.Transport{DialContext: s.dial, DisableKeepAlives: true}}, "http://localhost", token, stop, nil
}

// actionsOnly reports whether the queue is in PostgreSQL, where no budget is kept.
func actionsOnly() bool { return setting("SAFE4_URL") == "" && setting("DATABASE_URL") != "" }

// usePostgres moves the queue to DATABASE_URL.
func usePostgres(app *caddymodule.App) error {
	account := setting("MCP_ACCOUNT_ID")
	if account == "" {
		return errors.New("with DATABASE_URL, set MCP_ACCOUNT_ID to a name for this account's actions")
	}
	name, err := postgres.Name(setting("DATABASE_URL"), account)
	if err != nil {
		return fmt.Errorf("DATABASE_URL: %w", err)
	}
	app.Store, app.Model = &caddymodule.Store{Postgres: "{env.DATABASE_URL}", Account: account}, match.ModelOff
	app.Data = filepath.Join(app.Data, name)
	return nil
}

type sharedServer struct {
	policy *embedded.Config
	dir    datadir.Dir
	socket string
	// ended is closed when this process will not serve again. failure says why, if it failed.
	ended   chan struct{}
	failure error
}

func newSharedServer(policy *embedded.Config) (s *sharedServer, err error) {
	s = &sharedServer{policy: policy, ended: make(chan struct{})}
	// A mistake should show now, and not when this process takes over.
	if _, err := policy.App.Compile(caddymodule.Expand); err != nil {
		return nil, err
	}
	if s.dir, err = policy.App.Dir(); err != nil {
		return nil, err
	}
	if err := s.dir.Create(); err != nil {
		return nil, err
	}
	s.socket, err = s.dir.Socket("mcp.sock", true)
	return s, err
}

func (s *sharedServer) token(agent string) (string, error) {
	for _, known := range s.policy.App.Agents {
		if known.Name == agent && known.Token != nil {
			return caddymodule.Expand(*known.Token)
		}
	}
	// Processes that start together must not each make a token.
	making := flock.New(s.dir.Path("token.lock"))
	if err := making.Lock(); err != nil {
		return "", err
	}
	defer making.Close()
	return s.dir.Token(agent)
}

// serve waits until no other process serves, and then does so until the end.
func (s *sharedServer) serve(ctx context.Context) {
	defer close(s.ended)
	lead := flock.New(s.dir.Path("mcp.lock"))
	defer lead.Close()
	if _, err := lead.TryLockContext(ctx, takeOverEvery); err != nil {
		if ctx.Err() == nil {
			s.failure = err
		}
		return
	}
	doors := []embedded.Door{{Handler: "safe4_api", Listen: []string{"unix/" + s.socket + "|0600"}}}
	if s.policy.Console != nil {
		doors = append(doors, embedded.Door{Handler: "safe4_console", Listen: s.policy.Console})
	}
	stop, err := s.policy.Start(doors...)
	if err == nil {
		<-ctx.Done()
		err = stop()
	}
	s.failure = err
}

// dial waits for whichever process serves.
func (s *sharedServer) dial(ctx context.Context, _, _ string) (net.Conn, error) {
	for {
		conn, err := new(net.Dialer).DialContext(ctx, "unix", s.socket)
		if err == nil {
			return conn, nil
		}
		select {
		case <-time.After(redialEvery):
		case <-ctx.Done():
			return nil, err
		case <-s.ended:
			return nil, fmt.Errorf("safe4 could not start: %w", errors.Join(s.failure, err))
		}
	}
}
