package x402

import (
	"bytes"

	"github.com/safe4-proxy/safe4/x402/internal/rawjson"
)

// Message is what one MCP or A2A answer says about payment.
type Message struct {
	// ID is the JSON-RPC id as JSON, which equals that of the [Call] answered.
	ID string
	// Method is set for a server's own request or notification, which answers nothing.
	Method string
	// Failed is set for a JSON-RPC error, and for a tool error.
	Failed bool
	// TaskID is the A2A task, by which the payment will refer to the challenge.
	TaskID string
	// Challenge has the offers of every copy, so MCP's usual two copies list each offer twice.
	Challenge  *Challenge
	Settlement *Settlement
	// Rail names another way to pay that the message asks for.
	Rail string
}

// MayConcernPayment is a quick test that is false for most answers in which [ReadMessage] would find nothing.
// An answer that escapes these words goes unseen, which only defers the decision to the payment.
func MayConcernPayment(answer []byte) bool {
	return bytes.Contains(answer, []byte("x402")) || bytes.Contains(answer, []byte("-3204")) ||
		bytes.Contains(answer, []byte("org.paymentauth"))
}

// ReadMessage reads one JSON-RPC answer or A2A event. Text that is not JSON gives the zero Message.
// With a refusal, for a challenge that is broken or ambiguous, the ID is still set.
func ReadMessage(message []byte) (Message, error) {
	root, _ := rawjson.Parse(message)
	result, task := root.Find("result"), a2aTask(root)
	m := Message{
		ID: string(root.Find("id").Raw), Method: textOf(root.Find("method")),
		Failed: root.Find("error").Kind() == '{' || result.Find("isError").Kind() == 't',
	}
	if m.TaskID = textOf(task.Find("taskId")); m.TaskID == "" && task.Find("status").Kind() == '{' {
		m.TaskID = textOf(task.Find("id"))
	}
	if root.Find("error", "data", "challenges").Kind() == '[' || result.Find("_meta", "org.paymentauth/payment-required").Kind() != 0 {
		m.Rail = RailMPP
	}
	reports := []rawjson.Value{result.Find("_meta", "x402/payment-response"), result.Find("structuredContent", "x402/payment-response")}
	for _, metadata := range a2aMetadata(task) {
		for receipt := range metadata.Find("x402.payment.receipts").Elements() {
			reports = append(reports, receipt)
		}
	}
	for _, report := range reports { // A2A lists a task's receipts oldest first
		if s, ok := readSettlement(report); ok {
			m.Settlement = &s
		}
	}
	copies, err := findMessageChallenges(root, nil)
	m.Challenge = copies.merged()
	return m, err
}

// KeepMessageOffers is [KeepOffers] for the challenge that [ReadMessage] finds. It returns the edited message.
func KeepMessageOffers(message []byte, keep []bool) ([]byte, error) {
	root, _ := rawjson.Parse(message)
	var edits []rawjson.Edit
	copies, err := findMessageChallenges(root, func(e rawjson.Edit) { edits = append(edits, e) })
	if err == nil {
		err = copies.keep(keep)
	}
	if err != nil {
		return nil, err
	}
	return rawjson.Apply(message, edits...), nil
}

// a2aTask is the task, status update or message of an A2A answer, under JSON-RPC or REST.
func a2aTask(root rawjson.Value) rawjson.Value {
	if result := root.Find("result"); result.Kind() == '{' {
		root = result
	}
	for _, wrapper := range [...]string{"task", "statusUpdate", "message"} {
		if inner := root.Find(wrapper); inner.Kind() == '{' {
			return inner
		}
	}
	return root
}

func a2aMetadata(task rawjson.Value) [2]rawjson.Value {
	return [...]rawjson.Value{task.Find("metadata"), task.Find("status", "message", "metadata")}
}

func findMessageChallenges(root rawjson.Value, rewrite func(rawjson.Edit)) (challengeCopies, error) {
	result, data := root.Find("result"), root.Find("error", "data")
	places := []rawjson.Value{data, data.Find("x402"), result.Find("_meta", "x402/error")}
	for _, metadata := range a2aMetadata(a2aTask(root)) {
		places = append(places, metadata.Find("x402.payment.required"))
	}
	// A result that is no error only shows a challenge as data, and no client pays it.
	if result.Find("isError").Kind() == 't' {
		places = append(places, result.Find("structuredContent"))
		for item := range result.Find("content").Elements() {
			places = append(places, item.Find("text"))
		}
	}
	var copies challengeCopies
	for _, place := range places {
		if err := copies.addPlace(place, rewrite); err != nil {
			return nil, err
		}
	}
	return copies, nil
}

// addPlace reads an object, or a string that holds one as JSON.
func (copies *challengeCopies) addPlace(place rawjson.Value, rewrite func(rawjson.Edit)) error {
	if place.Kind() != '"' {
		return copies.add(place, rewrite)
	}
	text := place.Bytes()
	inner, _ := rawjson.Parse(text)
	return copies.add(inner, func(e rawjson.Edit) { rewrite(place.Replace(rawjson.Quote(rawjson.Apply(text, e)))) })
}

// EditMessages calls edit on each message of a JSON answer, be it one or a batch. Where edit
// returns nil the message stays. The result is the edited answer, or nil if nothing changed.
func EditMessages(answer []byte, edit func(message []byte) []byte) []byte {
	var edits []rawjson.Edit
	for _, message := range messages(answer) {
		if edited := edit(message.Raw); edited != nil {
			edits = append(edits, message.Replace(edited))
		}
	}
	if edits == nil {
		return nil
	}
	return rawjson.Apply(answer, edits...)
}
