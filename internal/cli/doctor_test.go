package cli_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/safe4-proxy/safe4/internal/doctor"
	s4 "github.com/safe4-proxy/safe4/internal/safe4test"
)

// examine runs the doctor in the agent's shell, with some variables changed.
func examine(t *testing.T, server *s4.Server, changed ...string) (statuses map[string]doctor.Status, failed bool) {
	t.Helper()
	var shell map[string]string
	s4.Must(t, json.Unmarshal([]byte(server.MustRun("env", s4.AgentName, "--json")), &shell))
	command := server.Command("doctor", "--json", "--config", server.ConfigFile)
	for name, value := range shell {
		command.Env = append(command.Env, name+"="+value)
	}
	command.Env = append(command.Env, changed...)
	result := server.Finish(command)
	var findings []doctor.Finding
	s4.Must(t, json.Unmarshal([]byte(result.Stdout), &findings))
	statuses = map[string]doctor.Status{}
	for _, finding := range findings {
		if statuses[finding.Check] = finding.Status; finding.Fix == "" && (finding.Status == doctor.Fail || finding.Status == doctor.Warn) {
			t.Errorf("no fix for %+v", finding)
		}
	}
	if strings.Contains(result.Stdout, s4.AgentToken) {
		t.Errorf("the token is in %s", result.Stdout)
	}
	return statuses, result.Code != 0
}

func TestDoctor(t *testing.T) {
	t.Parallel()
	server := s4.Start(t, s4.Config{}.String())
	statuses, failed := examine(t, server)
	for _, check := range []string{"proxy", "CA trust", "model", "store", "admin"} {
		if statuses[check] != doctor.OK || failed {
			t.Errorf("a sound set-up has %s: %s", check, statuses[check])
		}
	}
	noTrust := []string{"SSL_CERT_FILE=", "NODE_EXTRA_CA_CERTS=", "REQUESTS_CA_BUNDLE=", "CURL_CA_BUNDLE="}
	for _, broken := range []struct {
		check   string
		want    doctor.Status
		changed []string
	}{
		{"proxy", doctor.Fail, []string{"HTTPS_PROXY=http://researcher:wrong@" + server.Addr("egress")}},
		{"proxy", doctor.Fail, []string{"NO_PROXY=*"}},
		{"proxy", doctor.Warn, []string{"HTTPS_PROXY=", "https_proxy="}},
		{"CA trust", doctor.Fail, noTrust},
		{"CA trust", doctor.Warn, noTrust[1:2]},
	} {
		if statuses, failed := examine(t, server, broken.changed...); statuses[broken.check] != broken.want || failed != (broken.want == doctor.Fail) {
			t.Errorf("with %v: %v", broken.changed, statuses)
		}
	}
	server.Stop()
	if statuses, _ := examine(t, server); statuses["proxy"] != doctor.Fail || statuses["store"] != doctor.OK {
		t.Errorf("with the server stopped: %v", statuses)
	}
}

func TestDoctorFindsAnExposedAdminAPIAndABadRPC(t *testing.T) {
	t.Parallel()
	notANode := httptest.NewServer(http.NotFoundHandler())
	defer notANode.Close()
	server := s4.Start(t, s4.Config{
		Caddy: "admin 127.0.0.1:{{admin}}", Safe4: "allow_tcp_admin\nrpc base " + notANode.URL, Egress: "allow_hosts example.com",
	}.String())
	if statuses, _ := examine(t, server); statuses["admin"] != doctor.Fail || statuses["rpc"] != doctor.Fail || statuses["CA trust"] != doctor.OK {
		t.Errorf("%v", statuses)
	}
}

func TestDoctorAsksNoSecretOfAnAgentsShell(t *testing.T) {
	t.Parallel()
	server := s4.Start(t, s4.Config{}.String())
	server.Configure(s4.Config{Safe4: "store postgres {env.DATABASE_URL}\nrpc base {env.NODE_URL}"}.String())
	if statuses, failed := examine(t, server); failed || statuses["store"] != doctor.Skip || statuses["rpc"] != doctor.Skip {
		t.Errorf("%v", statuses)
	}
}
