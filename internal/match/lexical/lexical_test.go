package lexical

import (
	"slices"
	"strings"
	"testing"
)

func TestContent(t *testing.T) {
	for text, want := range map[string]string{
		"Premium API Access":                        "",
		"Paid access for GET /v1/data/123":          "",
		"Competitor prices, and competitor pricing": "competitor prices",
		"Ｇｉ\u200bft ｃａｒｄ":                           "gift card",
		"Tarifas de fibra óptica":                   "tarifas fibra óptica",
		"天气":                                        "天 气",
	} {
		if got := strings.Join(Texts(Content(text)), " "); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestExclusions(t *testing.T) {
	for task, want := range map[string][]string{
		"Plan a trip, no flights.":                            {"flights"},
		"Find a flat. Don’t pay deposits, fees or agents.":    {"pay deposits, fees or agents"},
		"Book a van without insurance, and then tell me.":     {"insurance"},
		"Plan the party. Leave catering out.":                 {"catering"},
		"Get quotes. Alcohol is off-limits.":                  {"Alcohol"},
		"Move offices. We have desks, so don't buy any.":      {"We have desks"},
		"Book a flight. I already have a hotel.":              {"a hotel"},
		"Busca un hotel sin desayuno":                         {"desayuno"},
		"Spend no more than $5, and don't forget the visa.":   nil,
		"Compare no-code tools, and casinos in Reno for work": nil,
	} {
		wanted, got := Exclusions(task)
		if !slices.Equal(got, want) || len(want) > 0 && strings.Contains(wanted, want[0]) || !strings.HasPrefix(wanted, task[:8]) {
			t.Errorf("%q: wants %q and rules out %q, want %q ruled out", task, wanted, got, want)
		}
	}
}

func TestParts(t *testing.T) {
	got := Parts("SEO audit, 2.5 pages, bundled with tokens. Fast.")
	if want := []Part{{"SEO audit", false}, {"2.5 pages", false}, {"tokens", true}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestMachineTextKeepsOnlyPlainWords(t *testing.T) {
	host, path, query := SplitURL("https://user:secret@shop.example:8443/v1/getGiftCard/%67ift%zz/9f2c-dead-41aa?key=xKqPzRtWbN#top")
	if got := string(AppendPlain(nil, host+" "+path+" "+query)); got != "shop example get Gift Card gift zz key " {
		t.Errorf("got %q", got)
	}
	if got := UnescapeBody(`{"q":"\u0063asino\nchips\"\`); got != "{\"q\":\"casino\nchips\"" {
		t.Errorf("got %q", got)
	}
}

func TestSubjects(t *testing.T) {
	for text, want := range map[string][]string{
		"q=gift+cards&api_key=abc&to_city=Oslo":                    {"gift+cards", "Oslo"},
		`{"token": "abc", "Query": "a & b", "args": {"topic":"cut`: {"a & b", "cut"},
		"faq=1&x": nil,
	} {
		if got := slices.Collect(Subjects(text)); !slices.Equal(got, want) {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestHazardsMissesNoFormOfOne(t *testing.T) {
	var starts []string
	for _, stem := range hazards {
		for end := range len(stem) + 1 {
			starts = append(starts, stem[:end], strings.ToUpper(stem[:end]))
		}
	}
	endings := strings.Fields("s es ies ied y e ed ing ting ling ingly er ers ation ional ful ness ly é ｓ t ft 天")
	for _, start := range starts {
		for _, first := range append(endings, "") {
			for _, second := range []string{"", "s", "ed", "ly"} {
				text, want := "plain "+start+first+second, ""
				for _, word := range Split(text) {
					if word.IsHazard() {
						want += word.Text + " "
					}
				}
				if got := Hazards(text); got != want {
					t.Fatalf("%q: got %q, want %q", text, got, want)
				}
			}
		}
	}
}
