package caddymodule_test

import (
	"net/http"
	"strings"
	"testing"

	s4 "github.com/safe4-proxy/safe4/internal/safe4test"
	"github.com/safe4-proxy/safe4/internal/store/postgres/postgrestest"
)

func TestAReplicaWithNoOperatorLeavesADoubtfulRetryToOne(t *testing.T) {
	t.Parallel()
	silent := s4.NewSeller(t).Handle("/refund", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusGatewayTimeout) })
	config := s4.Config{API: true, Safe4: "store postgres " + postgrestest.Database(t)}.String()
	c := actionAPI{s4.Start(t, strings.Replace(config, "operator ops "+s4.OperatorToken, "", 1)), t}

	lost := c.expectEnd(c.send(silent, "").ID, "failed 1 504 unknown_outcome")
	var again shownAction
	c.call("POST", "/"+lost.ID+"/retry", "").Expect(201, "").JSON(&again)
	c.call("POST", "/"+again.ID+"/approve", "").Expect(403, "OPERATOR_REQUIRED")
}
