package interop

import (
	"encoding/base64"
	"encoding/json"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/safe4-proxy/safe4/interop/harness"
)

// wantAudited stops safe4 and checks that its export verifies, holds the decision behind each
// answer, and gives away none of the payments.
func wantAudited(t *testing.T, safe4 *harness.Safe4, answers []harness.Answer, payments []harness.Payment) {
	t.Helper()
	log := safe4.Stop()
	export := safe4.Audit(t, "export")
	safe4.Run(t, "audit", "verify", writeFile(t, export))

	entries := entriesByNumber(t, export)
	for _, answer := range answers {
		number := answer.Header("Safe4-Audit")
		want := verdict{answer.Header("Safe4-Decision"), answer.Header("Safe4-Reason")}
		if got, found := entries[number]; !found || got != want {
			t.Errorf("entry %q = %+v, want %+v\n%s", number, got, want, export)
		}
	}
	for _, payment := range payments {
		for _, secret := range []string{payment.Value, signatureOf(t, payment)} {
			if strings.Contains(export+log, secret) {
				t.Errorf("the export or the log holds %s", secret)
			}
		}
	}
}

type verdict struct {
	Decision   string `json:"decision"`
	ReasonCode string `json:"reason_code"`
}

func entriesByNumber(t *testing.T, export string) map[string]verdict {
	t.Helper()
	entries := map[string]verdict{}
	for line := range strings.Lines(export) {
		var entry struct {
			verdict
			Number int `json:"sequence_number"`
		}
		must(t, json.Unmarshal([]byte(line), &entry))
		entries[strconv.Itoa(entry.Number)] = entry.verdict
	}
	return entries
}

func signatureOf(t *testing.T, payment harness.Payment) string {
	t.Helper()
	decoded, err := base64.StdEncoding.DecodeString(payment.Value)
	must(t, err)
	var envelope struct{ Payload struct{ Signature string } }
	must(t, json.Unmarshal(decoded, &envelope))
	return strings.TrimPrefix(envelope.Payload.Signature, "0x")
}

func writeFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}
