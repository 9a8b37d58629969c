package interop

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/safe4-proxy/safe4/interop/harness"
)

func TestBothVerifiersJudgeAnExportAlike(t *testing.T) {
	m := newMarket(t)
	safe4 := harness.StartSafe4(t, m.Peers, harness.Config{Seller: m.Seller})
	harness.TypeScript.Buy(t, m.wallet, safe4.Firewall(t), marketData, giftCard)
	export, checkpoint := safe4.Audit(t, "export"), safe4.Audit(t, "checkpoint")
	foreignCheckpoint := harness.StartSafe4(t, m.Peers, harness.Config{Seller: m.Seller}).Audit(t, "checkpoint")

	entries := slices.Collect(strings.Lines(export))
	if len(entries) != 3 {
		t.Fatalf("want a payment, its outcome and a refusal, got:\n%s", export)
	}
	head := entries[0] + entries[1]
	edited := strings.Replace(entries[2], `"time":"2`, `"time":"1`, 1)
	forgedCheckpoint := strings.NewReplacer("\n3\n", "\n2\n", hashOf(entries[2]), hashOf(entries[1])).Replace(checkpoint)

	cases := []struct {
		name, export, checkpoint string
		fault                    string // what both must name; empty for a sound export
	}{
		{"untouched", export, checkpoint, ""},
		{"saved by a Windows editor", "\ufeff" + strings.ReplaceAll(export, "\n", "\r\n\r\n"), checkpoint, ""},
		{"edited entry", head + edited, "", "entry 3"},
		{"removed entry", entries[0] + entries[2], "", "entry 2"},
		{"replaced entry", rehash(strings.Replace(entries[0], "ALLOW", "DENY", 1)) + entries[1], "", "entry 2"},
		{"half a line", head + entries[2][:100], "", "entry 3"},
		{"rewritten tail, no checkpoint", head + rehash(edited), "", ""},
		{"rewritten tail", head + rehash(edited), checkpoint, "checkpoint"},
		{"cut tail", head, checkpoint, "checkpoint"},
		{"cut tail, checkpoint edited to fit", head, forgedCheckpoint, "checkpoint"},
		{"checkpoint by another key", export, foreignCheckpoint, "checkpoint"},
	}
	verifiers := map[string][]string{
		"safe4":  {safe4.Binary, "audit", "verify"},
		"python": harness.Python(t, "verify_audit.py"),
	}
	key := strings.Split(checkpoint, "\n")[3]
	for _, c := range cases {
		args := []string{writeFile(t, c.export)}
		if c.checkpoint != "" {
			args = append(args, "--checkpoint", writeFile(t, c.checkpoint), "--key", key)
		}
		for name, verifier := range verifiers {
			t.Run(c.name+"/"+name, func(t *testing.T) {
				printed, err := harness.Run(slices.Concat(verifier, args))
				if (err == nil) != (c.fault == "") || !strings.Contains(printed, c.fault) {
					t.Errorf("got %q (%v), want the fault %q", printed, err, c.fault)
				}
			})
		}
	}
}

const hashMember = `,"entry_hash":"`

func hashOf(entry string) string {
	return entry[strings.LastIndex(entry, hashMember)+len(hashMember):][:2*sha256.Size]
}

// rehash gives an edited entry the hash that fits it, as a forger would.
func rehash(entry string) string {
	hashed := entry[:strings.LastIndex(entry, hashMember)]
	return fmt.Sprintf("%s%s%x\"}\n", hashed, hashMember, sha256.Sum256([]byte(hashed)))
}
