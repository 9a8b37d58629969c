package caddymodule

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"reflect"

	"github.com/caddyserver/caddy/v2"

	"github.com/safe4-proxy/safe4/internal/datadir"
)

var errTCPAdmin = errors.New("the admin API would listen on TCP, where an agent could replace safe4's policy: " +
	"set the global option `admin off` or `admin unix//path/to/admin.sock`, or accept the risk with allow_tcp_admin")

// wholeConfig reaches the configuration that a module is part of. Caddy offers
// no way to see the admin settings, and safe4 is not safe without seeing them.
func wholeConfig(ctx caddy.Context) *caddy.Config {
	field := reflect.ValueOf(ctx).FieldByName("cfg")
	if field.Type() != reflect.TypeFor[*caddy.Config]() {
		panic("safe4 does not support this version of Caddy")
	}
	return (*caddy.Config)(field.UnsafePointer())
}

// adminAddresses lists where the admin API listens, other than on unix sockets.
func adminAddresses(admin *caddy.AdminConfig) (addresses []caddy.NetworkAddress, err error) {
	admin = cmp.Or(admin, &caddy.AdminConfig{})
	var listens []string
	if !admin.Disabled {
		listens = append(listens, cmp.Or(admin.Listen, caddy.DefaultAdminListen))
	}
	if admin.Remote != nil {
		listens = append(listens, cmp.Or(admin.Remote.Listen, caddy.DefaultRemoteAdminListen))
	}
	for _, listen := range listens {
		address, err := caddy.ParseNetworkAddress(caddy.NewReplacer().ReplaceAll(listen, ""))
		if err != nil {
			return nil, err
		} else if !address.IsUnixNetwork() {
			addresses = append(addresses, address)
		}
	}
	return addresses, nil
}

// TCPAdmin lists the TCP addresses of Caddy's admin API.
func TCPAdmin(admin *caddy.AdminConfig) (listens []string, err error) {
	addresses, err := adminAddresses(admin)
	for _, address := range addresses {
		listens = append(listens, address.String())
	}
	return listens, err
}

func (a *App) checkAdmin() error {
	addresses, err := adminAddresses(wholeConfig(a.ctx).Admin)
	if err == nil && len(addresses) > 0 && !a.AllowTCPAdmin {
		return errTCPAdmin
	}
	for _, address := range addresses {
		a.closeToAgents(address)
	}
	return err
}

func init() { caddy.RegisterModule(adminGate{}) }

// adminGate makes the app's check before Caddy opens the admin API. By the time
// the app loads, the port is open, and it stays so when a reload then fails.
type adminGate struct{}

func (adminGate) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "admin.api.safe4", New: func() caddy.Module { return adminGate{} }}
}

func (adminGate) Routes() []caddy.AdminRoute { return nil }

func (adminGate) Provision(ctx caddy.Context) error {
	// With no settings, there is no app or it has made the check already.
	settings := wholeConfig(ctx).AppsRaw[appName]
	if settings == nil {
		return nil
	}
	return refuseTCPAdmin(wholeConfig(ctx).Admin, settings)
}

// refuseTCPAdmin is the app's check, for a caller that has only the app's JSON.
// That may be long, so it is read only if the answer depends on it.
func refuseTCPAdmin(admin *caddy.AdminConfig, settings json.RawMessage) error {
	if addresses, err := adminAddresses(admin); len(addresses) == 0 {
		return err
	}
	var app struct {
		Allowed bool `json:"allow_tcp_admin"`
	}
	if _ = json.Unmarshal(settings, &app); !app.Allowed { // the app reports its own mistakes
		return errTCPAdmin
	}
	return nil
}

// closeToAgents keeps a port of this process from ever being a destination.
func (a *App) closeToAgents(address caddy.NetworkAddress) {
	for port := address.StartPort; port <= address.EndPort; port++ {
		a.guard.OperatorPorts = append(a.guard.OperatorPorts, uint16(port)) //nolint:gosec // Caddy has checked the range
	}
}

// UsePrivateAdminSocket moves the default address of Caddy's admin API to a
// unix socket that only this user can open. A server makes the socket's folder.
func UsePrivateAdminSocket(serving bool) error {
	if os.Getenv("CADDY_ADMIN") != "" {
		return nil
	}
	socket, err := datadir.Dir(DefaultData()).Socket("admin.sock", serving)
	if serving && answers(socket) {
		// Caddy would take the socket over, even for a start that then fails,
		// and the server that has it could never be reloaded again.
		socket, err = datadir.Dir(DefaultData()).Socket(fmt.Sprintf("admin-%d.sock", os.Getpid()), true)
	}
	caddy.DefaultAdminListen = "unix/" + socket + "|0600"
	return err
}

func answers(socket string) bool {
	conn, err := net.Dial("unix", socket)
	return err == nil && conn.Close() == nil
}
