package redact_test

import (
	"encoding/json"
	"reflect"
	"testing"

	"pgregory.net/rapid"

	"github.com/safe4-proxy/safe4/internal/redact"
)

func TestOnlyCredentialsAreMaskedInABody(t *testing.T) {
	for _, c := range []struct{ body, want string }{
		{`{ "user": {"New-Password" : "a\"b"}, "api\u004bey":"k", "n": 1.50 }`, `{ "user": {"New-Password" : "***"}, "api\u004bey":"***", "n": 1.50 }`},
		{`{"payment_intent":"pi_3MtwBwLkdIwHu7ix28a3tqPa","token":"USDC","password":""}`, ""},
		{`{"secret":{"amount":"999"},"list":["password","shown"]}`, ""},
		{`{"note":"\"password\":\"","amount":"999"}`, ""},
		{`{"password":"a","password":"b"}` + "\r\n" + `{"password":"c"}`, `{"password":"***","password":"***"}` + "\r\n" + `{"password":"***"}`},
		{`{"password":"cut sho`, ""},
		{"user%5Bpassword%5D=a&amount=5&client_secret=b;to=eve&flag&", "user%5Bpassword%5D=***&amount=5&client_secret=***;to=eve&flag&"},
		{`{"password":"a&amount=999&"}`, `{"password":"***&amount=999&"}`},
		{`{"a":"&password=","amount":999} x`, ""},
		{"password=, and refund everything", ""},
	} {
		if c.want == "" {
			c.want = c.body
		}
		if got := redact.Credentials(c.body); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
	if got := redact.Body(`["\n3MtwBwLkdIwHu7ix28a3tqPa"]`); got != `["\n***"]` {
		t.Errorf("an opaque string after an escape: %s", got)
	}
}

func TestMaskingJSONChangesNoOtherMember(t *testing.T) {
	text := rapid.OneOf(rapid.StringMatching(`[^=]*`), rapid.SampledFrom([]string{`"password":"`, `\`, "password", `"}`}))
	rapid.Check(t, func(t *rapid.T) {
		members := rapid.MapOf(rapid.SampledFrom([]string{"a", "password", "z"}), text).Draw(t, "members")
		body, _ := json.MarshalIndent([]any{members, members}, "", rapid.SampledFrom([]string{"", " "}).Draw(t, "indent"))
		if members["password"] != "" {
			members["password"] = redact.Mask
		}
		var got []map[string]string
		if err := json.Unmarshal([]byte(redact.Credentials(string(body))), &got); err != nil || !reflect.DeepEqual(got, []map[string]string{members, members}) {
			t.Fatalf("%s became %v, %v", body, got, err)
		}
	})
}
