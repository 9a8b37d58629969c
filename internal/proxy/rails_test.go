package proxy_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/safe4-proxy/safe4/internal/config"
	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/x402"
	"github.com/safe4-proxy/safe4/x402/x402test"
)

const (
	notChecked    = "RAIL_NOT_CHECKED"
	unsupported   = "PAYMENT_UNSUPPORTED"
	l402Challenge = `L402 macaroon="AgE", invoice="lnbc10n1"`
	rawPayment    = `{"jsonrpc":"2.0","id":1,"method":"eth_sendRawTransaction","params":["0x02f8secret"]}`
)

// railPayments has requests for each rail.
func railPayments(s *stand) map[string][]*http.Request {
	post := func(body string, headers ...string) *http.Request {
		return s.request("POST", "/", strings.NewReader(body), headers...)
	}
	return map[string][]*http.Request{
		x402.RailL402: {post("", "Authorization", "L402 AgE:secret")},
		x402.RailMPP:  {post("", "Authorization", "payment secret"), post(`{"params":{"_meta":{"org.paymentauth/credential":{"payload":"secret"}}}}`)},
		x402.RailEVMRPC: {
			post(rawPayment), post(compress("gzip", `[{"method":"eth_chainId"},`+rawPayment+`]`), "Content-Encoding", "gzip"),
			s.request("POST", "/", chunked(`{"method":"eth_chainId"}`+strings.Repeat(" ", 100<<10)+rawPayment)),
		},
		x402.RailSolanaRPC:         {post(`{"method":"sendTransaction","params":["secret"]}`)},
		x402.RailGatewayWithdrawal: {post(`[{"burnIntent":{},"signature":"secret"}]`)},
	}
}

func TestOnlyTheNamedRailPasses(t *testing.T) {
	for _, named := range append([]string{""}, x402.Rails...) {
		s := newShop(t, &config.Service{Rails: strings.Fields(named)}, nil)
		for rail, requests := range railPayments(s) {
			for _, request := range requests {
				before := len(s.entries(""))
				answer, entry := s.do(request), s.lastEntry("")
				left := strings.Contains(fmt.Sprint(s.arrivals()), "secret") || request.Header["Content-Encoding"] != nil && answer.status == 200
				if rail == named && (!left || entry.Rail != rail || entry.Reason != notChecked) ||
					rail != named && (left || entry.Reason != unsupported || answer.status != 403 || !strings.Contains(answer.body, rail)) ||
					len(s.entries("")) != before+1 {
					t.Errorf("%s where %q may pass: left %v, answer %s, entry %s", rail, named, left, answer.body, entry.line)
				}
			}
		}
		s.expectUnrecorded("secret")
	}
}

func TestFreezeStopsARailThatMayPass(t *testing.T) {
	s := newShop(t, &config.Service{Rails: x402.Rails}, func(w http.ResponseWriter, _ *http.Request, _ string) {
		w.Header().Set("Www-Authenticate", l402Challenge)
		w.WriteHeader(http.StatusPaymentRequired)
	})
	if got := s.post("").expect(402, "").header.Get("Www-Authenticate"); got != l402Challenge || s.lastEntry("rail").Stage != "challenge" {
		t.Errorf("the challenge is %q", got)
	}
	must(s.firewall.Freeze(t.Context(), firewall.Target{Agent: "agent"}, firewall.Actor{}))
	s.post("").expect(403, "FROZEN")
	for _, requests := range railPayments(s) {
		for _, request := range requests {
			s.do(request).expect(403, "FROZEN")
		}
	}
	if arrived := fmt.Sprint(s.arrivals()); strings.Contains(arrived, "secret") {
		t.Errorf("the seller got %.500s", arrived)
	}
}

func TestRailChallengesAreHidden(t *testing.T) {
	s := newShop(t, nil, func(w http.ResponseWriter, r *http.Request, kind string) {
		w.Header().Set("Www-Authenticate", l402Challenge)
		switch kind {
		case "alone":
			w.WriteHeader(http.StatusPaymentRequired)
			fmt.Fprint(w, "pay lnbc10n1")
		case "beside x402":
			x402test.WriteChallenge(w, r, report)
		case "beside a login":
			w.Header().Add("Www-Authenticate", "Bearer")
			fallthrough
		case "as a login":
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	for kind, status := range map[string]int{"alone": 403, "as a login": 403, "beside x402": 402, "beside a login": 401, "with content": 200} {
		if answer := s.post(kind); answer.status != status || strings.Contains(fmt.Sprint(answer.header, answer.body), "lnbc") {
			t.Errorf("%s: got %d %v %s", kind, answer.status, answer.header, answer.body)
		}
	}
}

func TestMPPChallengeOfAToolBecomesADenial(t *testing.T) {
	s := newShop(t, nil, func(w http.ResponseWriter, _ *http.Request, _ string) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"jsonrpc":"2.0","id":1,"error":{"code":-32042,"data":{"challenges":[{"method":"tempo"}]}}}`)
	})
	if answer := s.post(toolCall(1, `"arguments":{}`)); strings.Contains(answer.body, "tempo") || !strings.Contains(answer.body, unsupported) {
		t.Errorf("got %s", answer.body)
	}
}

func TestRequestMayNotPayByTwoRails(t *testing.T) {
	s := newShop(t, &config.Service{Rails: x402.Rails}, nil)
	s.post(rawPayment, "Payment-Signature", sign(report).header).expect(403, "PAYMENT_MALFORMED")
	if arrived := s.arrivals(); arrived != nil {
		t.Errorf("the seller got %v", arrived)
	}
}
