package decision_test

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestEveryReasonCodeIsDocumented(t *testing.T) {
	source, sourceErr := os.ReadFile("reason.go")
	page, pageErr := os.ReadFile("../docs/reason-codes.md")
	codes := regexp.MustCompile(`Code = "(\w+)"`).FindAllStringSubmatch(string(source), -1)
	if sourceErr != nil || pageErr != nil || len(codes) == 0 {
		t.Fatal(sourceErr, pageErr, codes)
	}
	for _, code := range codes {
		if !strings.Contains(string(page), "| `"+code[1]+"`") {
			t.Errorf("docs/reason-codes.md has no row for %s", code[1])
		}
	}
}
