package cli_test

import (
	"crypto/x509"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	s4 "github.com/safe4-proxy/safe4/internal/safe4test"
	"github.com/safe4-proxy/safe4/internal/store/postgres/postgrestest"
)

// makeRoot has openssl make a root as the manual does, and returns its two files.
func makeRoot(t *testing.T, constraints, usage string) (certificate, key string) {
	dir := t.TempDir()
	certificate, key = filepath.Join(dir, "ca.crt"), filepath.Join(dir, "ca.key")
	settings := filepath.Join(dir, "openssl.cnf") // the system's would add extensions of its own
	s4.Must(t, os.WriteFile(settings, []byte("[req]\ndistinguished_name = name\n[name]\n"), 0o600))
	output, err := exec.Command(s4.NeedTool(t, "openssl"), "req", "-config", settings, "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
		"-nodes", "-days", "3650", "-subj", "/CN=safe4", "-addext", "basicConstraints=critical,"+constraints, "-addext", "keyUsage=critical,"+usage,
		"-out", certificate, "-keyout", key).CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return certificate, key
}

func TestReplicasShareARootAndACheckpointKey(t *testing.T) {
	t.Parallel()
	certificate, key := makeRoot(t, "CA:TRUE,pathlen:1", "keyCertSign")
	root, err := os.ReadFile(certificate)
	s4.Must(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(root)
	pair := s4.New(t, "").MustRun("audit", "keygen")
	config := s4.Config{Safe4: "store postgres " + postgrestest.Database(t) + "\ncheckpoint_key {env.CHECKPOINT_KEY}\nca " + certificate + " " + key}
	url := s4.NewTLSSeller(t).Sell("/prices", s4.OnTask, "0.25")
	for range 2 {
		replica := s4.Start(t, config.String(), s4.WithEnv("CHECKPOINT_KEY="+pair))
		client := replica.Client(s4.Egress, s4.AgentToken)
		client.Transport.(*http.Transport).TLSClientConfig.RootCAs = roots
		if answer := s4.Do(t, client, s4.NewRequest(http.MethodGet, url, "")); answer.Status != http.StatusPaymentRequired {
			t.Errorf("a client that trusts only the root got %d", answer.Status)
		}
		replica.Agent(t, s4.Egress, s4.AgentToken).Buy(url).Expect(http.StatusOK, "TASK_PURCHASE_MATCH")
		expectAll(t, replica.MustRun("audit", "checkpoint"), strings.Fields(pair)[1])
	}
}

func TestARootThatNoClientWouldTrustIsRefused(t *testing.T) {
	t.Parallel()
	files := func(certificate, key string) string { return certificate + " " + key }
	certificate, _ := makeRoot(t, "CA:TRUE", "keyCertSign")
	_, otherKey := makeRoot(t, "CA:TRUE", "keyCertSign")
	for ca, want := range map[string]string{
		files(makeRoot(t, "CA:TRUE,pathlen:0", "keyCertSign")): "pathlen:0",
		files(makeRoot(t, "CA:FALSE", "keyCertSign")):          "may not sign",
		files(makeRoot(t, "CA:TRUE", "digitalSignature")):      "may not sign",
		files(certificate, otherKey):                           "does not match",
	} {
		server := s4.New(t, s4.Config{Safe4: "ca " + ca}.String())
		expectAll(t, server.Run("validate", "--config", server.ConfigFile).Stderr, want)
	}
}
