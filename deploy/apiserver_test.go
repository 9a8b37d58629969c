//go:build deploy

package deploy_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/safe4-proxy/safe4/internal/safe4test"
)

// startCluster runs a Kubernetes API server with no nodes, and returns its kubectl.
func startCluster(t *testing.T) func(args ...string) *exec.Cmd {
	t.Helper()
	const token = "token-of-the-admin"
	safe4test.NeedTool(t, "kubectl")
	h := newHost(t)
	certificates := filepath.Join(h.Dir, "certificates")
	key := h.WriteFile("accounts.key", output(t, tool(t, "openssl", "genrsa", "2048")))
	log, err := os.Create(filepath.Join(h.Dir, "cluster.log"))
	safe4test.Must(t, err)
	t.Cleanup(func() {
		if printed := read(t, log.Name()); t.Failed() {
			t.Logf("the end of the cluster's log:\n%s", printed[max(0, len(printed)-2000):])
		}
		_ = log.Close()
	})
	for _, server := range []*exec.Cmd{
		tool(t, "etcd", "--data-dir", filepath.Join(h.Dir, "etcd"), "--listen-peer-urls", h.URL("peers"),
			"--listen-client-urls", h.URL("etcd"), "--advertise-client-urls", h.URL("etcd")),
		tool(t, "kube-apiserver", "--etcd-servers", h.URL("etcd"), "--cert-dir", certificates,
			"--bind-address", "127.0.0.1", "--advertise-address", "127.0.0.1", "--secure-port", strconv.Itoa(h.Port("kube")),
			"--endpoint-reconciler-type", "none", "--service-cluster-ip-range", "10.0.0.0/24",
			"--token-auth-file", h.WriteFile("tokens.csv", token+",admin,1,system:masters\n"), "--anonymous-auth=false",
			"--service-account-issuer", "https://cluster.invalid", "--service-account-key-file", key,
			"--service-account-signing-key-file", key,
			"--disable-admission-plugins", "ServiceAccount"), // no controller is there to make the accounts
	} {
		server.Stderr = log
		safe4test.Must(t, server.Start())
		t.Cleanup(func() { _ = server.Wait() }) // the test's context has ended it
	}
	// An empty configuration, so that the user's own cluster is never addressed.
	access := []string{
		"--kubeconfig", h.WriteFile("kubeconfig", ""), "--cache-dir", filepath.Join(h.Dir, "kubectl"), "--token", token,
		"--server", "https://" + h.Addr("kube"), "--certificate-authority", filepath.Join(certificates, "apiserver.crt"),
	}
	kubectl := func(args ...string) *exec.Cmd { return tool(t, "kubectl", append(args, access...)...) }
	safe4test.Eventually(t, "the API server", func() bool { return kubectl("get", "--raw", "/readyz").Run() == nil })
	return kubectl
}

func TestKubernetesAcceptsEveryManifestAsRestricted(t *testing.T) {
	ca := newAuthority(t)
	kubectl := startCluster(t)
	for _, namespace := range []string{"safe4", "agents"} {
		output(t, kubectl("create", "namespace", namespace))
	}
	output(t, kubectl("label", "namespace", "--all", "pod-security.kubernetes.io/warn=restricted"))
	apply := func(manifest string) *exec.Cmd {
		command := kubectl("apply", "--dry-run=server", "--validate=strict", "--warnings-as-errors", "--filename", "-")
		command.Stdin = strings.NewReader(manifest)
		return command
	}
	agent := read(t, "kubernetes/agent.yaml")
	// The labels take a moment to be in force.
	safe4test.Eventually(t, "a pod that may run as root to be refused", func() bool {
		return apply(strings.Replace(agent, "runAsNonRoot: true", "runAsNonRoot: false", 1)).Run() != nil
	})
	for _, manifest := range []string{ca.render(t), ca.render(t, withMonitoring...), agent, read(t, "kubernetes/sidecar.yaml")} {
		output(t, apply(manifest))
	}
}
