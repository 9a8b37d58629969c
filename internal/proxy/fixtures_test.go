package proxy_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/big"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ethereum/go-ethereum"
	"github.com/ethereum/go-ethereum/common"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/x402"
)

const fixtureFolder = "../../x402/testdata/"

// fixture is a purchase recorded between an official client and an official seller.
type fixture struct {
	Name                string
	MadeAt              int64
	Request             struct{ Method, Body string }
	Challenge, Response recording
	Payment             struct{ Header, Value, Message string }
	Expected            struct {
		Network, Payer, Payee, MaxAmount, SignatureKind string
		Expiry                                          int64
	}
}

type recording struct {
	Status  int
	Headers map[string]string
	Body    string
}

func loadFixture(name string) (f fixture) {
	check(json.Unmarshal(must(os.ReadFile(fixtureFolder+name+".json")), &f))
	return f
}

// replay is the seller of the fixture that f points to at the time.
func replay(t *testing.T, f *fixture) *stand {
	s := newShop(t, nil, func(w http.ResponseWriter, r *http.Request, body string) {
		answer := f.Challenge
		if r.Header.Get(f.Payment.Header) != "" || strings.Contains(body, "x402/payment") {
			answer = f.Response
		}
		for name, value := range answer.Headers {
			w.Header().Set(name, value)
		}
		w.WriteHeader(answer.Status)
		_, _ = io.WriteString(w, answer.Body)
	})
	s.setTime(time.Unix(f.MadeAt, 0))
	return s
}

func (f *fixture) ask(s *stand) result {
	return s.do(s.request(f.Request.Method, "/", strings.NewReader(f.Request.Body)))
}

func (f *fixture) pay(s *stand) result {
	request := s.request(f.Request.Method, "/", strings.NewReader(cmp.Or(f.Payment.Message, f.Request.Body)))
	if f.Payment.Header != "" {
		request.Header.Set(f.Payment.Header, f.Payment.Value)
	}
	return s.do(request)
}

// agreeingChain stands for the invented smart wallet of two fixtures, on Base Sepolia.
type agreeingChain struct{ ethereum.ContractCaller }

func (agreeingChain) CallContract(context.Context, ethereum.CallMsg, *big.Int) ([]byte, error) {
	return append(common.BigToHash(big.NewInt(1)).Bytes(), common.BigToHash(big.NewInt(84532)).Bytes()...), nil
}

func TestEveryFixtureIsCountedAsExpected(t *testing.T) {
	files := must(filepath.Glob(fixtureFolder + "v*.json"))
	if len(files) != 37 {
		t.Fatalf("found %d fixtures", len(files))
	}
	for _, file := range files {
		f := loadFixture(strings.TrimSuffix(filepath.Base(file), ".json"))
		t.Run(f.Name, func(t *testing.T) {
			t.Parallel()
			s := replay(t, &f)
			if f.Name == "v2-exact-long-expiry" {
				f.ask(s).expect(403, "VALIDITY_TOO_LONG")
				f.pay(s).expect(403, "VALIDITY_TOO_LONG")
				s.expectSpent("0")
				return
			} else if strings.Contains(f.Name, "smart-wallet") {
				f.pay(s).expect(403, "SIGNATURE_UNVERIFIABLE")
				s.firewall.Policy.Reader.Chains = func(x402.Network) ethereum.ContractCaller { return agreeingChain{} }
			}
			if asked := f.ask(s).expect(f.Challenge.Status, ""); asked.body != f.Challenge.Body {
				t.Errorf("the challenge became %s", asked.body)
			}
			f.expectPurchase(s, 2)
			// With no challenge in memory, safe4 asks for one. The payment is still counted once.
			s.forget()
			f.expectPurchase(s, 2)
		})
	}
}

func (f *fixture) expectPurchase(s *stand, requests int) {
	if paid := f.pay(s).expect(f.Response.Status, allowed); paid.body != f.Response.Body {
		s.Errorf("the answer became %s", paid.body)
	}
	arrived := s.arrivals()
	last := arrived[len(arrived)-1]
	if len(arrived) != requests || last.header.Get(f.Payment.Header) != f.Payment.Value || last.body != cmp.Or(f.Payment.Message, f.Request.Body) {
		s.Errorf("the seller got %+v", arrived)
	}
	want, got := f.Expected, s.lastEntry("decision").Facts.Payment
	if got.Atomic != want.MaxAmount || got.Network != want.Network || got.Expiry != want.Expiry ||
		!strings.EqualFold(got.Payer, want.Payer) || !strings.EqualFold(got.Payees[0], want.Payee) {
		s.Errorf("judged %+v, want %+v", got, want)
	}
	s.expectSpent(fmt.Sprintf("0.%06d", must(strconv.Atoi(want.MaxAmount))))
	bought := f.Response.Status == http.StatusOK
	if outcome := s.lastEntry("outcome"); outcome.Delivered != bought || (outcome.State == "settled") != bought {
		s.Errorf("the outcome is %s", outcome.line)
	}
}

func TestChannelIsCountedByItsDeposit(t *testing.T) {
	f := loadFixture("v2-batch-deposit")
	s := replay(t, &f)
	for _, step := range []struct{ fixture, judgedAt string }{
		{"v2-batch-deposit", "0.10"}, {"v2-batch-voucher", "0.01"}, {"v2-batch-refund", "0"}, {"v2-batch-voucher", "0"},
	} {
		f = loadFixture(step.fixture)
		f.pay(s).expect(200, allowed)
		s.expectSpent("0.10")
		if got := s.lastEntry("decision").Facts.Payment.Amount; got != decision.MustMoney(step.judgedAt) {
			t.Errorf("%s was judged as $%s, want $%s", step.fixture, got, step.judgedAt)
		}
	}
	f = loadFixture("v2-batch-deposit")
	f.pay(s).expect(200, allowed)
	s.expectSpent("0.10")
}

// fundedChannel has paid a deposit of $0.10, and returns the voucher that comes next.
func fundedChannel(t *testing.T) (*stand, *fixture) {
	f := loadFixture("v2-batch-deposit")
	s := replay(t, &f)
	f.pay(s).expect(200, allowed)
	f = loadFixture("v2-batch-voucher")
	return s, &f
}

func TestVoucherOutlivesTheDayOfItsDeposit(t *testing.T) {
	s, voucher := fundedChannel(t)
	s.setTime(s.time().Add(48 * time.Hour))
	voucher.pay(s).expect(200, allowed)
	s.expectSpent("0")
}

func TestVoucherBeyondTheTasksDepositsIsCounted(t *testing.T) {
	s, voucher := fundedChannel(t)
	task := s.firewall.Policy.Agents["agent"].Rules.Task
	task.ID, task.Budget = "another", new(decision.MustMoney("0.01"))
	voucher.pay(s).expect(403, "TASK_BUDGET_EXCEEDED")
	task.Budget = nil
	voucher.pay(s).expect(200, allowed)
	s.expectSpent("0.12")
}

func TestFundedVoucherMustStillServeTheTask(t *testing.T) {
	s, voucher := fundedChannel(t)
	voucher.Request.Method, voucher.Request.Body = "POST", giftCard.Description
	voucher.pay(s).expect(403, offTask)
}
