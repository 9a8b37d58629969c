package x402

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/safe4-proxy/safe4/decision"
)

func entry(amount string) string {
	return `{"scheme":"exact", "network":"base-sepolia","amount":"` + amount +
		`","asset":"0x036CbD53842c5426634e7929541eC2318f3dCF7e","payTo":"0x70997970C51812dc3A010C7d01b50e0d17dc79C8"}`
}

func challengeOf(entries ...string) string {
	return `{"x402Version":2, "resource":{"description":"Météo ???>>>"},"accepts":[` + strings.Join(entries, ",") + `],"extensions":{"n":1e400}}`
}

func inHeader(value string) http.Header { return http.Header{"Payment-Required": {value}} }

func amounts(c *Challenge) (list []string) {
	if c != nil {
		for _, o := range c.Offers {
			list = append(list, o.Amount)
		}
	}
	return list
}

func TestChallengeForms(t *testing.T) {
	text := challengeOf(entry("1"))
	latin1 := strings.ReplaceAll(text, "é", "\xe9")
	for name, answer := range map[string]struct {
		header http.Header
		body   string
	}{
		"base64":          {inHeader(encode(text)), "<html>"},
		"url-safe":        {inHeader(base64.RawURLEncoding.EncodeToString([]byte(text))), ""},
		"raw":             {inHeader(text), `{"error":"pay"}`},
		"Latin-1":         {inHeader(encode(latin1)), ""},
		"unofficial name": {http.Header{"X-Payment-Required": {encode(text)}}, ""},
		"body":            {nil, "\xef\xbb\xbf " + text + "\n"},
		"flag and body":   {inHeader("true"), text},
		"no version":      {nil, strings.Replace(text, `"x402Version":2,`, "", 1)},
		"harmless repeat": {nil, strings.Replace(text, "{", `{"error":1,"error":2,`, 1)},
	} {
		c, err := ReadChallenge(answer.header, []byte(answer.body))
		if err != nil || !slices.Equal(amounts(c), []string{"1"}) || c.Offers[0].Description != "Météo ???>>>" || c.Offers[0].Network != "eip155:84532" {
			t.Errorf("%s: %+v, %v", name, c, err)
		}
	}
}

func TestAnswersWithoutTermsAreLeftAlone(t *testing.T) {
	for _, body := range []string{
		"", "Quota exceeded", `{"error":"quota"}`, `{"accepts":["visa"]}`, `{"x402Version":1,"accepts":[]}`, `{"x402Version":2,"error":"failed"}`,
		`{"broken`, `<script>{"x402Version":1}</script>`, `{"a":"` + strings.Repeat("a", MaxChallengeBytes) + `"}`,
	} {
		if c, err := ReadChallenge(http.Header{"X-Payment-Required": {"true"}}, []byte(body)); c != nil || err != nil {
			t.Errorf("%.40s: %v, %v", body, c, err)
		}
	}
}

func TestBrokenChallengesAreRefused(t *testing.T) {
	text := challengeOf(entry("1"))
	for words, broken := range map[string]string{
		"not valid JSON":    text[:len(text)-1],
		"duplicate key":     strings.Replace(text, "{", `{"accepts":[],`, 1),
		"another case":      strings.Replace(text, "accepts", "Accepts", 1),
		"case or spelling":  strings.Replace(text, `{"description"`, `{"Description":"Gift card","description"`, 1),
		"not a list":        `{"x402Version":2,"accepts":{}}`,
		"limit of 512":      challengeOf(slices.Repeat([]string{"{}"}, MaxOffers+1)...),
		"limit of 1048576":  text + strings.Repeat(" ", MaxChallengeBytes),
		"the number 1 or 2": strings.Replace(text, ":2,", `:"2",`, 1),
	} {
		_, err := ReadChallenge(inHeader(encode(broken)), nil)
		requireRefusal(t, err, decision.PaymentMalformed, words)
		_, err = ReadChallenge(nil, []byte(broken))
		requireRefusal(t, err, decision.PaymentMalformed, words)
	}
}

func TestOneOddOfferDoesNotSpoilTheOthers(t *testing.T) {
	odd := func(old, replacement string) string { return strings.Replace(entry("10000"), old, replacement, 1) }
	for bad, code := range map[string]decision.Code{
		"7": decision.PaymentMalformed, entry("-1"): decision.PaymentMalformed, entry("0.01"): decision.PaymentMalformed,
		odd("{", `{"amount":"9",`):              decision.PaymentMalformed,
		odd("{", `{"maxTimeoutSeconds":"NaN",`): decision.PaymentMalformed,
		odd("0x7099", "me"):                     decision.PaymentMalformed,
		odd("base-sepolia", "sui:mainnet"):      decision.PaymentUnsupported,
		odd("exact", strings.Repeat("a", 999)):  decision.PaymentUnsupported,
		odd("0x036C", "0x1111"):                 decision.AssetUnknown,
	} {
		c := must(ReadChallenge(nil, []byte(challengeOf(bad, entry("10000")))))
		_, err := reader.Quote(c.Offers[0], time.Now())
		requireRefusal(t, err, code, "")
		if terms, err := reader.Quote(c.Offers[1], time.Now()); err != nil || terms.Value().String() != "0.01" {
			t.Errorf("beside %s: %+v, %v", bad, terms, err)
		}
	}
}

func TestQuoteExpiry(t *testing.T) {
	now := time.Unix(1e9, 0)
	for timeout, want := range map[string]int64{"null": 1e9 + 300, "60": 1e9 + 60, `"60"`: 1e9 + 60, "1e30": lastSecond} {
		c := must(ReadChallenge(nil, []byte(challengeOf(strings.Replace(entry("1"), "{", `{"maxTimeoutSeconds":`+timeout+",", 1)))))
		if got := must(reader.Quote(c.Offers[0], now)).Expiry.Unix(); got != want {
			t.Errorf("%s: %d", timeout, got)
		}
	}
}

func TestKeepOffersEditsEveryCopyAndNothingElse(t *testing.T) {
	header, body := inHeader(encode(challengeOf(entry("1"), entry("2")))), []byte(challengeOf(entry("3"), entry("4"), entry("5")))
	if got := amounts(must(ReadChallenge(header, body))); strings.Join(got, "") != "12345" {
		t.Fatal(got)
	}
	if _, err := KeepOffers(header, body, []bool{true}); err == nil {
		t.Error("a short list was accepted")
	}
	if edited := must(KeepOffers(header, body, []bool{true, true, true, true, true})); edited != nil {
		t.Errorf("keeping all gave %s", edited)
	}
	edited := must(KeepOffers(header, body, []bool{false, true, true, false, true}))
	if header.Get("Payment-Required") != encode(challengeOf(entry("2"))) || string(edited) != challengeOf(entry("3"), entry("5")) {
		t.Errorf("header %v, body %s", header, edited)
	}
	raw := inHeader(challengeOf(entry("1"), entry("2")))
	if must(KeepOffers(raw, nil, []bool{true, false})); raw.Get("Payment-Required") != challengeOf(entry("1")) {
		t.Error(raw)
	}
}

func TestMatchFindsTheSignedOfferOrTheClosest(t *testing.T) {
	terms := must(reader.Verify(t.Context(), load(plain).find(), nil))
	elsewhere := strings.Replace(entry("10000"), "base-sepolia", "base", 1)
	if offer, err := must(ReadChallenge(nil, []byte(challengeOf(elsewhere, entry("1"), entry("010000"))))).Match(terms); err != nil || offer.Amount != "010000" {
		t.Errorf("%+v, %v", offer, err)
	}
	for words, entries := range map[string][]string{
		"amount is 10000, but the seller's offer says 1.": {elsewhere, entry("1")},
		"signed network":    {elsewhere},
		"signed payee":      {strings.Replace(entry("10000"), "0x7099", "0x1111", 1)},
		"signed asset":      {strings.Replace(entry("10000"), "0x036C", "0x1111", 1)},
		"no readable offer": {"{}"},
	} {
		_, err := must(ReadChallenge(nil, []byte(challengeOf(entries...)))).Match(terms)
		requireRefusal(t, err, decision.TermsMismatch, words)
	}
}

func TestChallengeSizeIgnoresExtensions(t *testing.T) {
	if size := load("v2-large-bazaar").challenge().Size(); size > 2000 {
		t.Errorf("size %d", size)
	}
	long := strings.Replace(challengeOf(entry("1"), entry("2")), "Météo", strings.Repeat("a", 100_000), 1)
	if size := must(ReadChallenge(nil, []byte(long))).Size(); size < 100_000 || size > 110_000 {
		t.Errorf("size %d", size)
	}
}

func TestParseNetwork(t *testing.T) {
	for name, want := range map[string]string{
		"base": "eip155:8453", "eip155:08453": "eip155:8453", "solana-devnet": string(solanaDevnet), string(solanaMainnet): string(solanaMainnet),
		"Base_Sepolia": "write base-sepolia", "8453": "write eip155:8453", "eip155:0x1": "as in eip155:8453", "eip155:+1": "as in eip155:8453",
		"solana:mainnet": "or solana-testnet", "": "as in eip155:42161",
	} {
		network, err := ParseNetwork(name)
		if string(network) != want && !strings.HasSuffix(fmt.Sprint(err), want) {
			t.Errorf("%q: %q, %v", name, network, err)
		}
	}
}

func TestParseAddress(t *testing.T) {
	const mixed, mint = "0x70997970C51812dc3A010C7d01b50e0d17dc79C8", "EPjFWdd5AufqSSqeM2qN1xzybapC8G4wEGGkZwyTDt1v"
	lower := strings.ToLower(mixed)
	for text, want := range map[string]string{
		mixed: lower, lower: lower, "0x" + strings.ToUpper(mixed[2:]): lower, mint: mint,
		strings.Replace(mixed, "C", "c", 1): "", mixed[:41]: "", mixed[2:]: "", mint[:40]: "", "data.example.com": "",
	} {
		if got, err := ParseAddress(text); got != want || (err == nil) != (want != "") {
			t.Errorf("%s: %q, %v", text, got, err)
		}
	}
}

func TestOperatorsAssets(t *testing.T) {
	f, two := load(plain), decision.MustMoney("2")
	r := must(NewReader([]Asset{{Network: "base-sepolia", Address: f.Expected.Asset, Decimals: 6, USD: two}}))
	terms := must(r.Verify(t.Context(), load("v1-exact-evm").find(), nil))
	if terms.Value().String() != "0.02" || terms.Asset.Symbol != "USDC" || len(r.Assets("eip155:84532")) != 1 {
		t.Errorf("%+v", terms)
	}
	for _, a := range []Asset{
		{Network: "base", Address: stranger}, {Network: "solana", Address: stranger, USD: two},
		{Network: "nowhere", Address: stranger, USD: two}, {Network: "base", Address: "USDC", USD: two},
	} {
		if _, err := NewReader([]Asset{a}); err == nil {
			t.Errorf("accepted %+v", a)
		}
	}
}
