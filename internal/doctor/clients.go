package doctor

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"sync/atomic"
)

// client is one that pays, and that ignores the proxy variables unless it is hooked.
type client struct {
	check, name string
	// command fetches the URL that is added to it, as the x402 SDK would.
	command []string
}

var clients = []client{
	{"node", "Node's fetch", []string{"node", "-e", "fetch(process.argv[1])"}},
	{"python", "The Python SDK's httpx client", []string{"python3", "-c", `import sys
sys.path = list(filter(None, sys.path))  # no module of the working folder
import asyncio, httpx
asyncio.run(httpx.AsyncClient(transport=httpx.AsyncHTTPTransport()).get(sys.argv[1]))`}},
}

// checkClients runs each client that this shell has, between a stand-in proxy
// and a stand-in seller on loopback, and sees which of them it calls.
func checkClients(ctx context.Context) (findings []Finding) {
	if proxySetting() == "" {
		return nil // checkProxy says so
	}
	for _, client := range clients {
		switch proxied, direct := client.try(ctx); {
		case direct:
			findings = append(findings, Finding{client.check, Fail, client.name + " ignores the proxy in this shell, so its payments would go round safe4.",
				useEnv + ", and add to NODE_OPTIONS and PYTHONPATH without replacing them"})
		case proxied:
			findings = append(findings, Finding{client.check, OK, client.name + " uses the proxy.", ""})
		}
	}
	return findings
}

func (c client) try(ctx context.Context) (proxied, direct bool) {
	ctx, cancel := context.WithTimeout(ctx, checkTime)
	defer cancel()
	standIn := func(called *atomic.Bool) *httptest.Server {
		return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			called.Store(true)
			w.WriteHeader(http.StatusBadGateway)
		}))
	}
	var proxyCalled, sellerCalled atomic.Bool
	proxy, seller := standIn(&proxyCalled), standIn(&sellerCalled)
	defer proxy.Close()
	defer seller.Close()
	command := exec.CommandContext(ctx, c.command[0], append(c.command[1:], seller.URL)...) //nolint:gosec // one of the commands above
	command.Env = append(os.Environ(), "HTTP_PROXY="+proxy.URL, "http_proxy="+proxy.URL, "NO_PROXY=", "no_proxy=")
	_ = command.Run() // one that is not installed calls neither
	return proxyCalled.Load(), sellerCalled.Load()
}
