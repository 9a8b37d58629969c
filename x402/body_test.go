package x402

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/safe4-proxy/safe4/decision"
)

// chatBody is an ordinary request to a language model.
func chatBody(size int) []byte {
	sentences := []string{
		"The quarterly report compares our pricing with that of the three main competitors, and lists the payment terms of each version.",
		"Please summarise the transaction history before the next meeting, and explain why the \"premium\" plan sold less than expected.\n\n",
		"func main() {\n\tfor i := range 10 {\n\t\tfmt.Println(i < 5, items[i].Name)\n\t}\n}\n",
		"See https://docs.example.com/guides/getting-started?page=402 for a description of the validation method and its parameters.",
	}
	var list []tree
	for i := 0; len(list)*420 < size; i++ {
		list = append(list, tree{"role": "user", "id": fmt.Sprintf("msg_%016x", i*7919), "content": sentences[i%4] + sentences[i/4%4] + sentences[i/16%4]})
	}
	return tree{"model": "small", "messages": list}.json()
}

func toolCall(params string) string {
	return `{"jsonrpc":"2.0","id":"a","method":"tools/call","params":{"name":"buy",` + params + `}}`
}

func escapeAll(text string) (escaped string) {
	for _, c := range text {
		escaped += fmt.Sprintf(`\u%04x`, c)
	}
	return escaped
}

func wrapped(text string) (lines string) {
	for line := range slices.Chunk([]byte(text), 76) {
		lines += string(line) + "\r\n"
	}
	return strings.TrimSpace(lines)
}

type carrier struct {
	body, unpaid string
	place        Place
}

// carriers puts a payment into a body in every way that is recognised.
func carriers(payment string) map[string]carrier {
	arguments := func(members string) string { return toolCall(`"arguments":{` + members + `}`) }
	meta := func(members string) string { return toolCall(`"_meta":{` + members + `},"arguments":{"q":1}`) }
	a2a := func(members string) string {
		return `{"jsonrpc":"2.0","id":1,"method":"message/send","params":{"message":{"taskId":"t1","metadata":{` + members + `}}}}`
	}
	const ping, part = `{"jsonrpc":"2.0","id":2,"method":"ping"}`, "--b\r\nContent-Disposition: form-data; name=\"p\"\r\n\r\n"
	escapedKey := strings.Replace(payment, "x402Version", escapeAll("x402Version"), 1)
	return map[string]carrier{
		"MCP":               {meta(`"x402/payment":` + payment), meta(""), PlaceMCP},
		"MCP in base64":     {meta(`"a":1, "x402/payment":"` + encode(payment) + `"`), meta(`"a":1`), PlaceMCP},
		"MCP, escaped keys": {meta(`"` + escapeAll("x402/payment") + `":` + escapedKey + ` ,"a":1`), meta(`"a":1`), PlaceMCP},
		"MCP, twice":        {meta(`"x402\/payment":` + payment + `,"copy":` + payment), meta(""), PlaceMCP},
		"batch":             {"[7," + ping + "," + meta(`"x402/payment":`+payment) + "]", "[7," + ping + "," + meta("") + "]", PlaceMCP},
		"A2A":               {a2a(`"x402.payment.payload":` + payment), a2a(""), PlaceA2A},
		"facilitator":       {`{"x402Version":2,"paymentPayload":` + payment + `}`, `{"x402Version":2}`, PlaceFacilitator},
		"old facilitator":   {`{"paymentHeader":"` + encode(payment) + `"}`, `{}`, PlaceFacilitator},
		"argument":          {arguments(`"q":1,"pay":` + payment), arguments(`"q":1`), PlaceOther},
		"string":            {arguments(`"q":1,"pay":` + quote(payment)), arguments(`"q":1`), PlaceOther},
		"string in string":  {arguments(`"q":1,"pay":` + quote(`{"p":`+quote(escapedKey)+`}`)), arguments(`"q":1,"pay":"{}"`), PlaceOther},
		"escaped base64":    {arguments(`"q":1,"pay":"` + escapeAll(encode(escapedKey)) + `"`), arguments(`"q":1`), PlaceOther},
		"wrapped base64":    {arguments(`"q":1,"pay":` + quote(wrapped(encode(payment)))), arguments(`"q":1`), PlaceOther},
		"element":           {arguments(`"q":[` + payment + `]`), arguments(`"q":[null]`), PlaceOther},
		"command":           {arguments(`"run":"curl -H\n` + encode(payment) + ` x 😀"`), arguments(`"run":"curl -H\n x 😀"`), PlaceOther},
		"shell quoting":     {`curl -d ` + quote(payment), `curl -d ""`, PlaceOther},
		"after a stray":     {`say {"hi ` + payment + ` now`, `say {"hi  now`, PlaceOther},
		"multipart":         {part + payment + "\r\n--b--", part + "\r\n--b--", PlaceOther},
		"form":              {"a=1&p=" + encode(payment), "a=1&p=", PlaceOther},
		"lines of base64":   {wrapped(encode(payment)), "", PlaceOther},
		"alone":             {payment, "", PlaceOther},
		"among numbers":     {`[1, 2.5,-3e4,` + encode(payment) + `,5]`, `[1, 2.5,-3e4,,5]`, PlaceOther},
		"escaped slashes":   {`{"p":"` + strings.ReplaceAll(encode(escapedKey), "/", `\/`) + `"}`, `{}`, PlaceOther},
		"beside NaN":        {`{"n":NaN,"p":` + payment + `}`, `{"n":NaN}`, PlaceOther},
	}
}

func TestPaymentIsFoundAndRemovedWhereverItStands(t *testing.T) {
	for _, f := range fixtures() {
		for name, c := range carriers(f.paymentJSON()) {
			b, err := ReadBody([]byte(c.body))
			if err != nil || !f.find().Same(b.Payment) || string(b.Unpaid) != c.unpaid || b.Place != c.place {
				t.Fatalf("%s, %s: payment %v at %v, error %v, unpaid %s", f.Name, name, b.Payment, b.Place, err, b.Unpaid)
			}
		}
		for _, call := range f.Facilitator {
			if b, err := ReadBody(call.Request); err != nil || b.Place != PlaceFacilitator || !b.Payment.Same(f.find()) {
				t.Errorf("%s, to the facilitator: %+v, %v", f.Name, b, err)
			}
		}
	}
}

func TestPaidCallIsTheUnpaidOne(t *testing.T) {
	f := load("v2-mcp-json")
	paid, unpaid := must(ReadBody([]byte(f.Payment.Message))), ReadCalls([]byte(f.Request.Body))
	want := Call{ID: "4", Method: "tools/call", Tool: "get_weather", Subject: `{"city":"Oslo"}`}
	if *paid.Call != want || unpaid[0].Subject != want.Subject || !json.Valid(paid.Unpaid) {
		t.Errorf("paid %+v, unpaid %+v", paid.Call, unpaid)
	}
	all := carriers(f.paymentJSON())
	for _, name := range []string{"batch", "argument", "string"} {
		if got := must(ReadBody([]byte(all[name].body))).Call; *got != (Call{ID: `"a"`, Method: "tools/call", Tool: "buy", Subject: `{"q":1}`}) {
			t.Errorf("%s: %+v", name, got)
		}
	}
	if got := must(ReadBody([]byte(all["A2A"].body))); got.TaskID != "t1" {
		t.Errorf("%+v", got)
	}
	if got := ReadCalls([]byte(toolCall(`"arguments":{"b": 12345678901234567891, "a":"\u0061"}`))); got[0].Subject != `{"a":"a","b":12345678901234567891}` {
		t.Errorf("%+v", got)
	}
}

func TestLargeCallMayGetAChallengeInAnyOrderOfKeys(t *testing.T) {
	large := quote(strings.Repeat("a b ", 5000))
	params := `"params":{"name":"buy","arguments":{"q":` + large + `}}`
	for body, want := range map[string]bool{
		`{"jsonrpc":"2.0","id":1,"method":"tools/call",` + params + `}`:                                 true,
		`{"method":"tools/call",` + params + `,"jsonrpc":"2.0","id":1}`:                                 true,
		`[{` + params + `,"jsonrpc":"2.0","method":"tools/call"},{"jsonrpc":"2.0",` + params + `}]`:     true,
		`{"message":{"parts":[{"text":` + large + `}],"messageId":"1"},"metadata":{"a":` + large + `}}`: true,
		`{"jsonrpc":"2.0","method":"eth_call",` + params + `}`:                                          false,
		string(chatBody(20_000)): false,
	} {
		if MayGetChallenge([]byte(body)) != want {
			t.Errorf("%.60s: want %v", body, want)
		}
	}
}

func utf16Bytes(text string) string {
	encoded := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(text)) {
		encoded = append(encoded, byte(unit), byte(unit>>8))
	}
	return string(encoded)
}

func TestBodiesThatCannotBeJudgedAreRefused(t *testing.T) {
	f := load(plain)
	payment := f.paymentJSON()
	paid := toolCall(`"_meta":{"x402/payment":` + payment + `}`)
	bare := func(name string) string {
		return `{"p":` + string(must(json.Marshal(load(name).tree()["payload"]))) + `}`
	}
	for _, c := range []struct{ body, words string }{
		{"[" + payment + "," + load("v2-upto").paymentJSON() + "]", "two different"},
		{"[" + paid + "," + paid + "]", "more than one call"},
		{strings.Replace(paid, `"name"`, `"name":"other","name"`, 1), "duplicate key"},
		{strings.Replace(paid, `"name"`, `"arguments":{"a":1,"a":2},"name"`, 1), "duplicate key"},
		{toolCall(`"_meta":{"x402/payment":{}}`), "is missing"},
		{strings.Replace(payment, "x402Version", "x402_version", 1), "spelling"},
		{strings.Replace(payment, "x402Version", "X402VERſION", 1), "spelling"},
		{payment[:len(payment)-1], "broken"},
		{bare(plain), "outside an x402 payment"},
		{bare("v2-upto"), "outside an x402 payment"},
		{bare("v2-batch-voucher"), "outside an x402 payment"},
		{bare("v2-exact-solana"), "outside an x402 payment"},
		{utf16Bytes(paid), "UTF-16"},
		{"p=" + url.QueryEscape(payment), "percent"},
		{strings.Repeat("[", 20_000) + payment, "nested past"},
		{quote(quote(quote(quote(quote(quote(quote(quote(quote(payment))))))))), "nested past"},
		{string(f.tree().with("pad", strings.Repeat(" ", MaxPaymentBytes)).json()), "larger than"},
	} {
		t.Run(c.words, func(t *testing.T) {
			_, err := ReadBody([]byte(c.body))
			requireRefusal(t, err, "", c.words)
		})
	}
}

func innocentBodies() []string {
	token := encode(`{"alg":"HS256","typ":"JWT","kid":"0123456789012345678901234567890123456789"}`)
	return []string{
		"", "{", `"`, `{\rtf1 x402Version`, string(chatBody(5000)), utf16Bytes(`{"a":1}`),
		load("v1-exact-evm").Challenge.Body, quote(load("v2-offer-receipt").Challenge.Headers["payment-required"]),
		`{"text":` + quote(`Send {"x402Version":2,"payload":{"signature":"0x..."}} in {"x402/payment":{}}`) + `}`,
		`{"text":` + quote(`{"jsonrpc":"2.0","method":"eth_sendRawTransaction","params":[]}`) + `}`,
		`# Docs` + "\n" + `{"method":"eth_sendRawTransaction"}`,
		`{"method":"eth_call","params":[{"method":"sendTransaction"}]}`,
		`{"token":"` + token + `","payload":{"sha":"` + strings.Repeat("ab", 32) + `"}}`,
		toolCall(`"_meta":{"x402/payment":null}`),
	}
}

func TestBodiesThatPayNothingAreLeftAlone(t *testing.T) {
	for _, body := range innocentBodies() {
		if b, err := ReadBody([]byte(body)); err != nil || b.Payment != nil || b.Rails != nil {
			t.Errorf("%.80s: %+v, %v", body, b, err)
		}
	}
}

func TestRailsInBodies(t *testing.T) {
	for body, want := range map[string][]string{
		`{"params":["0x02"],"method":"eth_sendRawTransaction"}`:                {RailEVMRPC},
		`{"METHOD":"eth_call","method":"\u0077allet_sendCalls"}`:               {RailEVMRPC},
		`[null,{"method":"sendBundle"},{"method":"eth_sendUserOperation"}]`:    {RailSolanaRPC, RailEVMRPC},
		"\xef\xbb\xbf" + `{"method":"ping"} {"method":"sendTransaction"} junk`: {RailSolanaRPC},
		utf16Bytes(`{"method":"eth_sendTransaction"}`):                         {RailEVMRPC},
		toolCall(`"_meta":{"org.paymentauth\/credential":{}}`):                 {RailMPP},
		`[{"burnIntent":{},"signature":"0x"}]`:                                 {RailGatewayWithdrawal},
	} {
		if got := must(ReadBody([]byte(body))).Rails; !slices.Equal(got, want) {
			t.Errorf("%s: %v", body, got)
		}
	}
}

// A quadratic reader would need hours for any of these; the bound only has to tell that from a busy machine.
func TestHostileInputTakesLinearTime(t *testing.T) {
	const size = 1 << 20
	for _, unit := range []string{`{"`, `{\`, `{"a":[`, `"{ `, `\u005c`, `{"x402Version":1}`, "eyJh" + strings.Repeat("A", 60) + "\n", "eyJh" + strings.Repeat("A", 61) + " ", `"name":1,`, ", a"} {
		text := strings.Repeat(unit, size/len(unit)-20)
		start := time.Now()
		_, _ = ReadBody([]byte(text + " x402Version"))
		_, _ = guarded([]byte(text), 7)
		_, _ = ReadChallenge(nil, []byte(challengeOf(`{"extra":{`+text+`"a":1}}`)))
		splitChallenges(text)
		if took := time.Since(start); took > 20*time.Second {
			t.Errorf("%q took %v", unit, took)
		}
	}
	_, err := ReadBody(bytes.Repeat([]byte(load(plain).paymentJSON()), 1000))
	requireRefusal(t, err, decision.PaymentMalformed, "repeats")
}
