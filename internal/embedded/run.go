package embedded

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig"
)

// Door is one of safe4's handlers, and where it listens.
type Door struct {
	// Handler is the directive's name, and Options its JSON form, or nil.
	Handler string
	Options any
	Listen  []string
}

type object = map[string]any

// Start runs the app behind these doors and no others, with no admin API, and
// logs only errors. A process can run one at a time.
func (c *Config) Start(doors ...Door) (stop func() error, err error) {
	dir, err := c.App.Dir()
	if err != nil {
		return nil, err
	}
	servers := object{}
	for _, door := range doors {
		if door.Options == nil {
			door.Options = object{}
		}
		handler := caddyconfig.JSONModuleObject(door.Options, "handler", door.Handler, nil)
		servers[door.Handler] = object{"listen": door.Listen, "routes": []object{{"handle": []any{handler}}}, "automatic_https": object{"disable": true}}
	}
	whole, err := json.Marshal(object{
		"admin":   object{"disabled": true, "config": object{"persist": false}},
		"logging": object{"logs": object{"default": object{"level": "ERROR"}}},
		"storage": object{"module": "file_system", "root": dir},
		"apps": object{
			"safe4": &c.App,
			"http":  object{"servers": servers, "grace_period": "5s"},
			"tls":   object{"disable_storage_check": true, "disable_storage_clean": true},
		},
	})
	if err != nil {
		return nil, err
	}
	return caddy.Stop, caddy.Load(whole, true)
}

// FreeAddresses finds loopback addresses that nothing listens on. Each is the
// wanted one in its place, if there is one and that is free.
func FreeAddresses(count int, wanted ...string) (addresses []string, err error) {
	for i := range count {
		var listener net.Listener
		if i < len(wanted) {
			listener, err = net.Listen("tcp", wanted[i])
		}
		// Any outgoing connection could take a port of the system's choice before
		// Caddy listens on it. These are below the range that it chooses from.
		for tries := 0; listener == nil && tries < 100; tries++ {
			listener, err = net.Listen("tcp", fmt.Sprint("127.0.0.1:", 10000+rand.N(10000))) //nolint:gosec // a port is no secret
		}
		if err != nil {
			return nil, err
		}
		defer listener.Close() // held until all are chosen, so that they differ
		addresses = append(addresses, listener.Addr().String())
	}
	return addresses, nil
}
