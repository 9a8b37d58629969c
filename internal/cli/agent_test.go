package cli_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log"
	"net/http"
	"net/url"
	"os"

	"github.com/safe4-proxy/safe4/x402/x402test"
)

const agentArgument = "be-an-agent"

// beAgentIfAsked makes the test binary an agent that knows only its environment.
// It buys each URL, and prints the status.
func beAgentIfAsked() {
	if len(os.Args) < 2 || os.Args[1] != agentArgument {
		return
	}
	// Go ignores the proxy variables for loopback.
	proxy, err := url.Parse(os.Getenv("HTTPS_PROXY"))
	if err != nil {
		log.Fatal(err)
	}
	bundle, err := os.ReadFile(os.Getenv("SSL_CERT_FILE"))
	if err != nil {
		log.Fatal(err)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(bundle)
	client := &http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(proxy), TLSClientConfig: &tls.Config{RootCAs: roots}}}
	for _, url := range os.Args[2:] {
		response, err := x402test.NewWallet().Buy(context.Background(), client, url)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(response.StatusCode)
		_ = response.Body.Close()
	}
	os.Exit(0)
}
