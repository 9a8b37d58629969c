package x402

import (
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/safe4-proxy/safe4/decision"
)

// answers puts a challenge into each kind of answer that carries one.
func answers(challenge string) map[string]string {
	status := `"status":{"state":"input-required","message":{"metadata":{"x402.payment.required":` + challenge + `}}}`
	return map[string]string{
		"tool result": `{"id":1,"result":{"content":[{"text":"Pay"},{"text":` + jsonString(challenge) + `}],"structuredContent":` + challenge + `,"isError":true}}`,
		"error":       `{"id":1,"error":{"code":402,"data":` + challenge + `}}`,
		"error, x402": `{"id":1,"error":{"code":-32042,"data":{"x402":` + challenge + `}}}`,
		"metadata":    `{"id":1,"result":{"_meta":{"x402/error":` + challenge + `}}}`,
		"A2A task":    `{"id":1,"result":{"id":"t1",` + status + `}}`,
		"A2A update":  `{"id":1,"result":{"statusUpdate":{"taskId":"t1",` + status + `}}}`,
	}
}

func jsonString(text string) string { return `"` + strings.ReplaceAll(text, `"`, `\"`) + `"` }

func TestEveryCopyInAMessageIsReadAndEdited(t *testing.T) {
	want := answers(challengeOf(entry("2")))
	for name, answer := range answers(challengeOf(entry("1"), entry("2"))) {
		m := must(ReadMessage([]byte(answer)))
		if m.ID != "1" || (m.TaskID == "t1") != strings.HasPrefix(name, "A2A") || m.Challenge == nil || !MayConcernPayment([]byte(answer)) {
			t.Fatalf("%s: %+v", name, m)
		}
		var keep []bool
		for _, amount := range amounts(m.Challenge) {
			keep = append(keep, amount == "2")
		}
		if got := must(KeepMessageOffers([]byte(answer), keep)); string(got) != want[name] {
			t.Errorf("%s: %s", name, got)
		}
	}
}

func TestChallengeShownAsDataIsNoChallenge(t *testing.T) {
	answer := strings.Replace(answers(challengeOf(entry("1")))["tool result"], `"isError":true`, `"isError":false`, 1)
	if m := must(ReadMessage([]byte(answer))); m.Challenge != nil {
		t.Errorf("%+v", m)
	}
}

func TestBrokenChallengeInAMessageKeepsItsID(t *testing.T) {
	m, err := ReadMessage([]byte(answers(`{"x402Version":2,"accepts":[],"accepts":[]}`)["error"]))
	requireRefusal(t, err, decision.PaymentMalformed, "duplicate")
	if m.ID != "1" {
		t.Errorf("%+v", m)
	}
}

func TestSettlementsAndRailsInMessages(t *testing.T) {
	if m := must(ReadMessage(load("v2-mcp-sse").Response.rpcMessage())); m.ID != "4" || !m.Settlement.Success || m.Challenge != nil {
		t.Errorf("%+v", m)
	}
	receipts := `{"result":{"status":{"message":{"metadata":{"x402.payment.receipts":[{"success":false},{"success":true,"transaction":"0x1"}]}}}}}`
	if m := must(ReadMessage([]byte(receipts))); *m.Settlement != (Settlement{Success: true, Transaction: "0x1"}) {
		t.Errorf("%+v", m.Settlement)
	}
	for answer, want := range map[string]string{
		`{"error":{"code":-32043,"data":{"challenges":[{}]}}}`:         RailMPP,
		`{"result":{"_meta":{"org.paymentauth/payment-required":{}}}}`: RailMPP,
		`{"error":{"code":-32042,"data":{"elicitations":[{}]}}}`:       "",
	} {
		if m := must(ReadMessage([]byte(answer))); m.Rail != want || !MayConcernPayment([]byte(answer)) {
			t.Errorf("%s: %+v", answer, m)
		}
	}
}

func TestDenial(t *testing.T) {
	const sentence, details = "No \"gift\" cards.\n", `{"decision":"DENY"}`
	var answer struct {
		ID     any
		Result struct {
			IsError bool
			Content []struct{ Type, Text string }
		}
		Error struct {
			Message string
			Data    json.RawMessage
		}
	}
	check(json.Unmarshal(Call{ID: `"a"`, Method: "tools/call"}.Denial(sentence, []byte(details)), &answer))
	if r := answer.Result; answer.ID != "a" || !r.IsError || r.Content[0].Text != sentence || r.Content[1].Text != details {
		t.Errorf("%+v", answer)
	}
	check(json.Unmarshal(Call{Method: "message/send"}.Denial(sentence, []byte(details)), &answer))
	if answer.ID != nil || answer.Error.Message != sentence || string(answer.Error.Data) != details {
		t.Errorf("%+v", answer)
	}
}

func replaceMessage([]byte) []byte { return []byte("{\n}") }

func TestEditMessagesInABatch(t *testing.T) {
	got := EditMessages([]byte(`[{"id":1}, {"id":2}]`), func(message []byte) []byte {
		if must(ReadMessage(message)).ID == "2" {
			return []byte("{}")
		}
		return nil
	})
	if string(got) != `[{"id":1}, {}]` || EditMessages([]byte("text"), replaceMessage) != nil {
		t.Errorf("%s", got)
	}
}

func TestEventsAreEditedAsTheyArrive(t *testing.T) {
	for _, newline := range []string{"\n", "\r\n", "\r"} {
		lines := func(text string) string { return strings.ReplaceAll(text, "\n", newline) }
		untouched := lines(": ping\n\ndata: {\"a\":1}\n\n")
		stream := untouched + lines("id: 7\ndata: {\"x402\":\ndata:1}\n\n") + untouched
		want := untouched + "id: 7\ndata: {\ndata: }\n" + newline + untouched
		for _, size := range []int{1, 5, 1000} {
			edited := EditEvents(pieceReader{unfinished(stream), size}, anySize, MayConcernPayment, replaceMessage)
			got := make([]byte, len(want))
			if _, err := io.ReadFull(edited, got); err != nil || string(got) != want {
				t.Errorf("%q in pieces of %d: %q, %v", newline, size, got, err)
			}
		}
	}
}

func anySize(int) bool { return true }

func TestOversizedEventPassesUnread(t *testing.T) {
	large := `data: {"x402":"` + strings.Repeat("a", MaxMessageBytes+100_000) + "\"}\n\n"
	got := must(io.ReadAll(EditEvents(iotest.HalfReader(strings.NewReader(large+"data: {\"x402\":1}\n\ndata: cut")), anySize, MayConcernPayment, replaceMessage)))
	if string(got) != large+"data: {\ndata: }\n\ndata: cut" {
		t.Errorf("ends in %q", got[len(got)-60:])
	}
}

func TestRailsInRequestHeaders(t *testing.T) {
	credential := strings.TrimRight(encode(`{"challenge":{},"payload":{}}`), "=")
	for _, c := range []struct {
		name, value string
		want        []string
	}{
		{"Authorization", "payment " + credential, []string{RailMPP}},
		{"Authorization", "Bearer a, Payment\tb", []string{RailMPP}},
		{"X-Anything", "Payment " + credential, []string{RailMPP}},
		{"Authorization", "LSAT AgE:00, L402 AgE:00", []string{RailL402}},
		{"Authorization", "Bearer Payment", nil},
		{"Authorization", "Payments abc", nil},
		{"Safe4-Purpose", "Payment for data", nil},
	} {
		if got := RequestRails(http.Header{c.name: {c.value}}); !slices.Equal(got, c.want) {
			t.Errorf("%+v: %v", c, got)
		}
	}
}

func TestRailChallengesAreFoundAndDropped(t *testing.T) {
	const bearer = `Bearer realm="a, Payment \" b", error = x`
	h := http.Header{authenticateHeader: {`LSAT macaroon="AgE", invoice="lnbc1", ` + bearer + `, payment id="1", request="e30"`, `L402 invoice="lnbc1"`}}
	if got := ChallengeRails(h); !slices.Equal(got, []string{RailL402, RailMPP}) {
		t.Fatal(got)
	}
	DropRailChallenges(h, RailL402)
	DropRailChallenges(h, RailMPP)
	if !slices.Equal(h[authenticateHeader], []string{bearer}) || ChallengeRails(h) != nil {
		t.Error(h)
	}
}
