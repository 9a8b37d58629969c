//go:build deploy

package deploy_test

import (
	"net/http"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/safe4-proxy/safe4/internal/safe4test"
	"github.com/safe4-proxy/safe4/internal/store/postgres/postgrestest"
)

// authority is a folder with ca.pem and ca.key.
type authority string

// newAuthority runs the manual's own command.
func newAuthority(t *testing.T) authority {
	t.Helper()
	safe4test.NeedTool(t, "openssl")
	command := tool(t, "sh", "-c", regexp.MustCompile("openssl req [^`]+").FindString(read(t, "../docs/deploy.md")))
	command.Dir = t.TempDir()
	output(t, command)
	return authority(command.Dir)
}

func (ca authority) path(name string) string { return filepath.Join(string(ca), name) }

// helm runs a command on the chart, with the example's values.
func (ca authority) helm(t *testing.T, command string, more ...string) *exec.Cmd {
	t.Helper()
	return tool(t, "helm", slices.Concat(strings.Fields(command), []string{
		"deploy/helm/safe4", "--namespace", "safe4", "--values", "deploy/kubernetes/values.yaml", "--set-file", "caCertificate=" + ca.path("ca.pem"),
	}, more)...)
}

func (ca authority) render(t *testing.T, more ...string) string {
	t.Helper()
	return output(t, ca.helm(t, "template safe4", more...))
}

var withMonitoring = []string{"--set-json", `consoleFrom=[{"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "monitoring"}}}]`}

func storeSecrets(t *testing.T) map[string]string {
	t.Helper()
	return map[string]string{
		"database-url":     postgrestest.Database(t),
		"checkpoint.key":   newHost(t).MustRun("audit", "keygen"),
		"operator-token":   safe4test.OperatorToken,
		"token-researcher": safe4test.AgentToken,
	}
}

func TestChartPassesHelmLint(t *testing.T) {
	t.Parallel()
	output(t, newAuthority(t).helm(t, "lint", "--strict"))
}

func TestChartRefusesUnsafeValues(t *testing.T) {
	t.Parallel()
	ca := newAuthority(t)
	for cause, args := range map[string][]string{
		"holds a private key":   {"--set-file", "caCertificate=" + ca.path("ca.key")},
		"not a PEM certificate": {"--set-literal", "caCertificate=ca.pem"},
		"own namespace":         {"--set", "agentNamespaces={agents,safe4}"},
		"/agentNamespaces":      {"--set-json", "agentNamespaces=[]"},
		"/dns":                  {"--set-json", "dns=[]"},
		"'dns'":                 {"--set", "dns=null"}, // a rule with no peers admits all
		"replicaCount":          {"--set", "replicaCount=3"},
	} {
		if printed, err := ca.helm(t, "template safe4", args...).CombinedOutput(); err == nil || !strings.Contains(string(printed), cause) {
			t.Errorf("%v: got %v, want a refusal with %q: %.300s", args, err, cause, printed)
		}
	}
}

func TestChartReplicasShareBudgetAndKeys(t *testing.T) {
	t.Parallel()
	ca, secrets := newAuthority(t), storeSecrets(t)
	secrets["ca.key"] = read(t, ca.path("ca.key"))
	start := func(more ...string) (host, buyer) {
		all := parse(t, ca.render(t, more...)+"\n---\n"+read(t, "kubernetes/agent.yaml"))
		all = append(all, secret("safe4", "safe4", secrets), secret("agents", "researcher", map[string]string{"token": safe4test.AgentToken}))
		gateway := all.get(t, "Deployment", "safe4", "safe4").Spec.Template.Spec
		safe4 := gateway.Containers[0]
		server := all.start(t, "safe4", gateway, safe4)
		for _, probe := range []probe{safe4.Startup, safe4.Readiness, safe4.Liveness} {
			server.wantHealthy(t, "http://pod:8403"+probe.HTTP.Path)
		}
		agent := all.get(t, "Pod", "agents", "researcher").Spec.pod
		env := all.env(t, "agents", agent.Containers[0])
		return server, server.buyer(t, env["HTTPS_PROXY"], all.files(t, "agents", agent, agent.Containers[0])[env["SSL_CERT_FILE"]])
	}
	first, throughFirst := start()
	second, throughSecond := start(append(withMonitoring, "--set", "egress=allow_hosts 127.0.0.1")...)

	seller := safe4test.NewTLSSeller(t)
	throughFirst.wantMainJob(t, seller)
	more := seller.Sell("/more", safe4test.OnTask, "0.50")
	for range 9 { // to $4.75 of the task's $5
		throughSecond.buy(t, more).Expect(http.StatusOK, "TASK_PURCHASE_MATCH")
	}
	throughFirst.buy(t, more).Expect(http.StatusForbidden, "TASK_BUDGET_EXCEEDED")
	second.MustRun("audit", "verify", "--checkpoint", second.WriteFile("head", first.MustRun("audit", "checkpoint")))
}

func TestSidecarDoesTheMainJob(t *testing.T) {
	t.Parallel()
	all := append(parse(t, read(t, "kubernetes/sidecar.yaml")), secret("", "safe4", storeSecrets(t)))
	shared := all.get(t, "Pod", "", "researcher").Spec.pod
	safe4, agent := shared.InitContainers[0], shared.Containers[0]
	server := all.start(t, "", shared, safe4)
	probe := safe4.Startup.Exec.Command
	server.wantHealthy(t, probe[len(probe)-1])

	env := all.env(t, "", agent)
	if len(agent.Mounts) != 1 || agent.Mounts[0].Path != env["SSL_CERT_FILE"] {
		t.Fatalf("the agent should mount the certificate alone, and mounts %v", agent.Mounts)
	}
	certificate := read(t, filepath.Join(server.Dir, "data", agent.Mounts[0].SubPath))
	server.buyer(t, env["HTTPS_PROXY"], certificate).wantMainJob(t, safe4test.NewTLSSeller(t))
}

// endpoint is a pod, as a NetworkPolicy sees it.
type endpoint struct {
	namespace string
	labels    map[string]string
}

// admits reports whether a pod's policies of one direction let a peer through on a port.
func (all objects) admits(direction string, own, peer endpoint, port int) bool {
	isolated := false
	for _, o := range all {
		if o.Kind != "NetworkPolicy" || o.Metadata.Namespace != own.namespace ||
			!o.Spec.Pods.selects(own.labels) || !slices.Contains(o.Spec.Types, direction) {
			continue
		}
		isolated = true
		for _, rule := range slices.Concat(o.Spec.Ingress, o.Spec.Egress) {
			peers := slices.Concat(rule.From, rule.To)
			known := len(peers) == 0
			for _, p := range peers {
				known = known || p.Namespaces.selects(map[string]string{"kubernetes.io/metadata.name": peer.namespace}) && p.Pods.selects(peer.labels)
			}
			if known && (len(rule.Ports) == 0 || slices.Contains(rule.Ports, struct{ Port int }{port})) {
				return true
			}
		}
	}
	return !isolated
}

func TestNetworkPoliciesLeaveAgentsOnlyTheGateway(t *testing.T) {
	t.Parallel()
	all := parse(t, newAuthority(t).render(t, append(withMonitoring, "--set", "agentNamespaces={agents,more-agents}")...))
	gateway := endpoint{"safe4", all.get(t, "Deployment", "safe4", "safe4").Spec.Template.Metadata.Labels}
	agent, monitor, stranger := endpoint{namespace: "more-agents"}, endpoint{namespace: "monitoring"}, endpoint{namespace: "default"}
	dns := endpoint{"kube-system", map[string]string{"k8s-app": "kube-dns"}}
	for _, c := range []struct {
		from, to endpoint
		open     []int
	}{
		{agent, gateway, []int{8402, 8403}},
		{agent, dns, []int{53}},
		{agent, stranger, nil},
		{agent, endpoint{namespace: "safe4"}, nil},
		{agent, endpoint{"agents", gateway.labels}, nil},
		{monitor, gateway, []int{8404}},
		{stranger, gateway, nil},
		{gateway, gateway, nil}, // an agent could else reach one replica's console through another's proxy
	} {
		open := slices.DeleteFunc([]int{53, 443, 5432, 8402, 8403, 8404}, func(port int) bool {
			return !all.admits("Egress", c.from, c.to, port) || !all.admits("Ingress", c.to, c.from, port)
		})
		if !slices.Equal(open, c.open) {
			t.Errorf("from %v to %v: %v are open, want %v", c.from, c.to, open, c.open)
		}
	}
}
