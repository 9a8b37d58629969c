package caddymodule_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/unicode/norm"

	"github.com/safe4-proxy/safe4/internal/config"
	"github.com/safe4-proxy/safe4/internal/embedded"
	s4 "github.com/safe4-proxy/safe4/internal/safe4test"
)

const typedCaddyfile = `{
	safe4 {
		asset eip155:31337 0x1111111111111111111111111111111111111111 {
			decimals 6
			usd 1
			eip712 "USD Coin" 2
		}
		service data.example.com {
			category "café data"
			description "Competitor price lists"
			header Authorization "Bearer key"
		}
		agent one-line {
			task t {
				text "Research the café's pricing for Q1-Q4"
				budget 5
				categories "café data" research
			}
		}
		agent heredoc {
			task t {
				text <<END
				Book flights to Zürich.
				Don't book a hotel.
				END
			}
		}
		agent two-lines {
			task t {
				text ` + "`Book flights to Zürich.\n\t\t\t\tDon't book a hotel.`" + `
			}
		}
	}
}
`

func replacing(pairs ...string) func(string) string { return strings.NewReplacer(pairs...).Replace }

func withMark(text string) string { return "\ufeff" + text }

func asUTF16(text string) string {
	saved, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	return saved
}

// editors are ways to save any file that must change nothing.
var editors = map[string]func(string) string{
	"CRLF":             replacing("\n", "\r\n"),
	"BOM":              withMark,
	"blank lines":      func(text string) string { return "\n" + strings.ReplaceAll(text, "\n", "\n\n") },
	"spaces for tabs":  replacing("\t", "    "),
	"trailing spaces":  replacing("<<END\n", "<<END\n", "\n", " \t\n"),
	"no final newline": strings.TrimSpace,
	"decomposed":       norm.NFD.String,
	"smart marks":      replacing("'", "’", "Q1-Q4", "Q1–Q4"),
	"hard spaces":      replacing("USD ", "USD\u00a0", "café ", "café\u00a0", "Bearer ", "Bearer\u00a0", "Book ", "Book\u00a0"),
}

// policyOf gives a file's policy hash, and the credential that the hash leaves out.
func policyOf(name, saved string) string {
	written, err := embedded.Parse(name, []byte(saved))
	if err != nil {
		return err.Error()
	}
	policy, err := written.App.Compile(nil)
	if err != nil {
		return err.Error()
	}
	return fmt.Sprint(policy.Hash, policy.Services.Access(config.Visit{Scheme: "https", Host: "data.example.com:443"}).Header)
}

func TestOnePolicyHoweverItsFileIsSaved(t *testing.T) {
	t.Parallel()
	want := policyOf("Caddyfile", typedCaddyfile)
	expectText(t, want, "[Bearer key]")
	adapted, err := adapt(typedCaddyfile)
	s4.Must(t, err)
	typedJSON, err := json.MarshalIndent(json.RawMessage(adapted), "", "\t")
	s4.Must(t, err)
	for name, save := range editors {
		expectEqual(t, "a Caddyfile with "+name, policyOf("Caddyfile", save(typedCaddyfile)), want)
		expectEqual(t, "JSON with "+name, policyOf("safe4.json", save(string(typedJSON))), want)
	}
	expectEqual(t, "JSON in UTF-16", policyOf("safe4.json", asUTF16(string(typedJSON))), want)
	for name, saved := range map[string]string{
		"curly quotes":     regexp.MustCompile(`"(.*?)"`).ReplaceAllString(typedCaddyfile, "“$1”"),
		"hard indents":     replacing("\t", "\u00a0")(typedCaddyfile),
		"commas and units": replacing(`data" research`, `data", research`, "budget 5", "budget $5.00", "usd 1", "usd 1 USDC")(typedCaddyfile),
	} {
		expectEqual(t, name, policyOf("Caddyfile", saved), want)
	}
}

func TestAFileThatReadsTwoWaysNamesItsFault(t *testing.T) {
	t.Parallel()
	for cause, save := range map[string]func(string) string{
		"Caddyfile is saved as UTF-16":        asUTF16,
		"CR alone":                            replacing("\n", "\r"),
		"Caddyfile:9: this line is not":       replacing("é", "\xe9"),
		"Caddyfile:11: ' is no quote":         replacing(`"Bearer key"`, "'Bearer key'"),
		"Caddyfile:10: a curly quote":         replacing(`"Competitor price lists"`, "“List #4, but no gift cards”"),
		"Caddyfile:22: a heredoc's":           replacing("<<END", "<<END "),
		"Authorization is given twice":        replacing(`"Bearer key"`, "a\nheader Authorization b"),
		"uthorization is given twice":         replacing(`"Bearer key"`, "a\nheader authorization b"),
		"Caddyfile:10: a quote is not closed": replacing(`lists"`, "lists"),
		"Caddyfile is empty":                  func(string) string { return "" },
	} {
		expectText(t, policyOf("Caddyfile", save(typedCaddyfile)), cause)
	}
	for cause, limits := range map[string]string{"duplicate": `"daily": 5, "daily": 500`, "'“'": `“daily”: 5`, "'}'": `"daily": 5,`} {
		expectText(t, policyOf("safe4.json", `{"apps": {"safe4": {"limits":`+"\n{"+limits+"}}}}"), "safe4.json:2: ", cause)
	}
}

func TestCommandsTakeFilesAsWindowsSavesThem(t *testing.T) {
	t.Parallel()
	const clean = `{"apps": {
		"safe4": {"model": "off", "agents": [{"name": "a", "token": "{file.token.txt}"}]},
		"http": {"servers": {"in": {"listen": ["127.0.0.1:{{egress}}"], "routes": [{"handle": [{"handler": "safe4_egress"}]}]}}}}}`
	server := s4.Start(t, clean, s4.WithFile("token.txt", "the-token"))
	saved := editors["CRLF"](readFile(t, server.ConfigFile))
	for _, encode := range []func(string) string{withMark, asUTF16} {
		server.WriteFile("safe4.json", encode(saved))
		server.WriteFile("token.txt", encode("the-token\u00a0\r\n\r\n"))
		server.MustRun("validate", "-c", server.ConfigFile)
		server.MustRun("reload", "--config="+server.ConfigFile)
		server.Restart()
		expectText(t, server.MustRun("env", "a"), "SAFE4_TOKEN='the-token'")
		expectText(t, server.MustRun("doctor", "--config", server.ConfigFile), "holds the store")
	}
	hashes := regexp.MustCompile(`"policy_hash":"\w+"`).FindAllString(server.Log(), -1)
	expectEqual(t, "starts", len(hashes), 5)
	expectEqual(t, "policies", len(slices.Compact(hashes)), 1)

	// Caddy reads the rest itself. It would take the mark for part of the first variable's name.
	validate := func(caddyfile string, flags ...string) s4.Result {
		return server.Run(append([]string{"validate", "--config", server.WriteFile("Caddyfile", caddyfile)}, flags...)...)
	}
	safe4Block := func(line string) string { return s4.Block("", s4.Block("safe4", "model off", line)) }
	withToken := safe4Block("agent a {\ntoken {env.TOKEN}\n}")
	expectEqual(t, "exit code", validate(withToken, "--envfile", server.WriteFile("vars.env", "\r\nTOKEN=t \r\n")).Code, 0)
	expectFailure(t, validate(withToken, "--envfile", server.WriteFile("vars.env", withMark("TOKEN=t\n"))), "vars.env starts with a byte-order mark")
	expectFailure(t, validate(asUTF16(withToken)), "UTF-16")
	expectFailure(t, validate(safe4Block("operator ops $OPS_TOKEN")), "{env.NAME}")
	root := filepath.Join(server.Data, "pki/authorities/safe4/root")
	server.WriteFile("ca.crt", editors["CRLF"](readFile(t, root+".crt")+"\n"))
	expectEqual(t, "exit code", validate(safe4Block("ca ca.crt "+root+".key")).Code, 0)
	server.WriteFile("ca.key", withMark(readFile(t, root+".key")))
	expectFailure(t, validate(safe4Block("ca ca.crt ca.key")), "ca.key starts with a byte-order mark")
}

func TestVariablesOfAnImportedFileAreKnown(t *testing.T) {
	t.Parallel()
	snippet := s4.New(t, "").WriteFile("snippet", "\ufeffheader X-Key {env.SELLER_KEY}\r\n")
	written, err := embedded.Parse("Caddyfile", []byte(typedCaddyfile+s4.Block(":8401", "import "+snippet)))
	s4.Must(t, err)
	expectEqual(t, "variables", fmt.Sprint(written.Variables), "[SELLER_KEY]")
}
