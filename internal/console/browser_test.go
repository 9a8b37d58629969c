package console_test

import (
	"context"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/config"
	"github.com/safe4-proxy/safe4/internal/console/browsertest"
	"github.com/safe4-proxy/safe4/internal/console/consoletest"
	"github.com/safe4-proxy/safe4/internal/firewall"
)

var screenshots = flag.String("screenshots", "", "a folder for a picture of each page")

const company = `{
	"limits": {"daily": "60"},
	"services": [{"match": "data.example.com", "category": "market-data"}, {"match": "news.example.org", "category": "market-data"}],
	"agents": [
		{"name": "researcher", "limits": {"per_payment": "5", "daily": "25", "approve_above": "2"},
		 "task": {"id": "q4-deck", "text": "Research competitor pricing for the Q4 strategy deck", "budget": "30", "categories": ["market-data"]}},
		{"name": "support", "limits": {"daily": "25"}, "task": {"id": "tickets", "text": "Translate customer tickets and track customer parcels"}},
		{"name": "travel", "mode": "observe", "limits": {"per_payment": "3", "daily": "20"}, "task": {"id": "offsite", "text": "Find flight fares and hotel rates for the Lisbon offsite"}}
	]}`

// aDayAtWork has a company's agents shop for a day, and returns a held, a refused
// and an observed decision.
func aDayAtWork(w *consoletest.World) (held, refused, observed *firewall.Decision) {
	wares := []struct {
		agent, url, description string
		dollars                 float64
	}{
		{"researcher", "https://data.example.com/prices", "Competitor pricing", 0.25},
		{"researcher", "https://news.example.org/research", "Competitor strategy research", 0.12},
		{"support", "https://translate.example.net/tickets", "Translate a ticket", 0.10},
		{"support", "https://track.example.net/parcels", "Track a parcel", 0.15},
		{"travel", "https://fares.example.org/flights", "Flight fares to Lisbon", 0.18},
	}
	chance := rand.New(rand.NewPCG(4, 2))
	for halfHour := range 47 {
		count := 2 + int(8*math.Pow(math.Sin(float64(halfHour)/7.5+0.3), 4)) + chance.IntN(3)
		for i := range count {
			ware := wares[chance.IntN(len(wares))]
			w.Pass(30 * time.Minute / time.Duration(count))
			w.Sign(w.Agent(ware.agent), ware.url, ware.description, ware.dollars).Send(i != 9)
		}
	}
	launch := w.Issue("researcher", config.Task{ID: "launch-brief", Text: "Research competitor launches", Budget: new(decision.MustMoney("2")), Counterparties: []string{"news.example.org"}}, 3*time.Hour)
	for _, buy := range []func(){
		func() { w.Buy(launch, "https://news.example.org/launches", "Competitor launches", 0.9) },
		func() {
			observed = w.Buy(w.Agent("travel"), "https://shop.example.org/chips", "Casino chips", 1.5)
		},
		func() {
			held = w.Buy(w.Agent("researcher"), "https://data.example.com/pricing", "Competitor pricing research", 2.4)
		},
		func() {
			refused = w.Buy(w.Agent("researcher"), "https://data.example.com/gift-card", "Gift card", 0.5)
		},
		func() { w.Buy(w.Agent("support"), wares[2].url, wares[2].description, wares[2].dollars) },
	} {
		w.Pass(3 * time.Minute)
		buy()
	}
	return held, refused, observed
}

func serve(t *testing.T, w *consoletest.World) (*browsertest.Browser, string) {
	server := httptest.NewServer(w.Handler())
	t.Cleanup(server.Close)
	return browsertest.Start(t), server.URL
}

func TestEveryPageFitsADesktopAndAPhone(t *testing.T) {
	w := consoletest.New(t, company)
	browser, base := serve(t, w)
	held, refused, observed := aDayAtWork(w)
	picture := func(name string) {
		if *screenshots != "" {
			w.Must(os.WriteFile(filepath.Join(*screenshots, name+".png"), browser.Screenshot(), 0o600))
		}
	}
	browser.Phone()
	browser.Open(base)
	picture("sign-in-phone")
	browser.SignIn(base, consoletest.OperatorToken)
	entry := func(made *firewall.Decision) string { return fmt.Sprint("/entries/", made.Audit.Sequence) }
	for _, page := range [][]string{
		{"overview", "/", "1 waiting", "Not enforced for travel", "launch-brief", "$0.90 of $2.00", "of $60.00"},
		{"decisions", "/decisions", "Would have been refused: Purchase purpose mismatch"},
		{"refused", entry(refused), "PURCHASE_PURPOSE_MISMATCH", "Words that do not", "gift", "Budget Pass"},
		{"observed", entry(observed), "would have been refused if enforced", "Would deny, not enforced", "Settled"},
		{"approvals", "/approvals", "Competitor pricing research", "$2.40"},
		{"approval", "/approvals/" + held.ApprovalID, "$2.40", consoletest.Payee("data.example.com"), "Approve once"},
		{"tasks", "/tasks", "q4-deck", "$0.90 of $2.00"},
		{"spend", "/spend?by=service", "data.example.com", "Next page"},
		{"actions", "/actions", "No actions here"},
		{"freeze", "/freeze", "Nothing is frozen"},
		{"chain", "/chain", "Public key"},
		{"missing", "/entries/99999", "There is no audit entry"},
	} {
		for size, resize := range map[string]func(){"desktop": func() { browser.Desktop(1180) }, "phone": browser.Phone} {
			resize()
			browser.Open(base + page[1])
			shown := strings.Join(strings.Fields(browser.Ask("document.body.innerText")), " ")
			for _, text := range page[2:] {
				if !strings.Contains(shown, text) {
					t.Errorf("%s on a %s does not show %q: %.1500s", page[1], size, text, shown)
				}
			}
			if browser.Ask("document.documentElement.scrollWidth > document.documentElement.clientWidth") != "false" {
				t.Errorf("%s scrolls sideways on a %s", page[1], size)
			}
			picture(page[0] + "-" + size)
		}
	}
}

func TestPagesFollowTheChainAndKeepSellersTextAsText(t *testing.T) {
	w := consoletest.New(t, company)
	browser, base := serve(t, w)
	browser.SignIn(base+"/decisions", consoletest.OperatorToken)
	browser.Expect("No decisions here yet")
	const markup = `Competitor pricing <img id=x src=/x><script>document.title='x'</script>"'{{.}}`
	held := w.Buy(w.Agent("travel"), "https://data.example.com/prices?q=<b>", markup+"\u202e", 0.1)
	browser.Expect(markup + "\ufffd")
	for _, path := range []string{"/", "/decisions", "/spend", "/chain", fmt.Sprint("/entries/", held.Audit.Sequence)} {
		browser.Open(base + path)
		browser.Expect(markup)
		if found := browser.Ask(`document.querySelectorAll("#x, body script").length`); found != "0" {
			t.Errorf("%s has %s elements of the seller's", path, found)
		}
	}
}

func TestAServerOnAnotherPortGetsTheCookieAndCanChangeNothing(t *testing.T) {
	w, cookies := consoletest.New(t, company), make(chan *http.Cookie, 1)
	other := httptest.NewServer(http.HandlerFunc(func(answer http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/preview" {
			cookies <- r.Cookies()[0]
		}
		_, _ = answer.Write([]byte("<!doctype html>"))
	}))
	t.Cleanup(other.Close)
	browser, base := serve(t, w)
	browser.SignIn(base+"/freeze", consoletest.OperatorToken)
	browser.Follow("[name=everything]")
	browser.Open(other.URL + "/preview")

	stranger := &visitor{t: t, handler: w.Handler(), cookie: <-cookies}
	stranger.cookie.Name = "safe4_session" // its requests name no port
	for _, guess := range []string{"", "&browser=" + browser.Ask("localStorage.browserKey")} {
		stranger.expect(303, "POST", "/unfreeze", "everything=&"+stranger.csrf()+guess)
	}
	if count := entryCount(withToken(t, w)); count != 1 {
		t.Errorf("%d changes were made, and the operator made one", count)
	}
}

func TestFormsIssueRevokeFreezeAndVerify(t *testing.T) {
	w := consoletest.New(t, company)
	browser, base := serve(t, w)
	browser.Desktop(900)
	browser.SignIn(base+"/tasks", consoletest.OperatorToken)
	browser.Type("#issue [name=text]", "Research competitor pricing")
	browser.Type("#issue [name=budget]", "$0.75")
	browser.Type("#issue [name=counterparties]", "data.example.com, news.example.org")
	browser.Follow("#issue button")
	token := config.HashToken(browser.Ask(`document.getElementById("token").textContent`))
	agent := w.Firewall.Authenticate(token)
	if agent == nil || agent.Rules.Task.Budget.String() != "0.75" || len(agent.Rules.Task.Hosts) != 2 {
		t.Fatalf("the page's token stands for %+v", agent)
	}
	browser.Open(base + "/tasks")
	browser.Follow(`[action$="/revoke"] button`)
	if w.Firewall.Authenticate(token) != nil {
		t.Error("the revoked token still works")
	}

	buy := func() decision.Code {
		return w.Buy(w.Agent("researcher"), "https://data.example.com/prices", "Competitor pricing", 0.1).ReasonCode
	}
	browser.Open(base + "/freeze")
	for _, button := range []string{"#freeze-agent button", "[name=everything]"} {
		browser.Follow(button)
		frozen := buy()
		browser.Follow("#frozen button")
		if lifted := buy(); frozen != decision.Frozen || lifted != decision.TaskPurchaseMatch {
			t.Errorf("%s gave %s, and lifting it %s", button, frozen, lifted)
		}
	}
	browser.Open(base + "/chain")
	browser.Follow("main button")
	browser.Expect("the chain is whole", "by: ops, via: console")

	_, err := w.Firewall.Freeze(context.Background(), firewall.Target{}, consoletest.Operator)
	w.Must(err)
	browser.Open(base)
	browser.Expect("Frozen: everything")
	w.Pass(13 * time.Hour)
	browser.Expect("Sign in to the console")
}
