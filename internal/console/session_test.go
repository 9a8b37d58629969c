package console_test

import (
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/safe4-proxy/safe4/internal/console/consoletest"
)

var formToken = regexp.MustCompile(`name="csrf" value="(\w+)"`)

func (v *visitor) csrf() string {
	return "csrf=" + formToken.FindStringSubmatch(v.expect(200, "GET", "/freeze", "").Body.String())[1]
}

func TestAFormNeedsItsOwnSessionAndSite(t *testing.T) {
	t.Parallel()
	w := consoletest.New(t, company)
	v, other := signIn(t, w), signIn(t, w)
	if !v.cookie.HttpOnly || v.cookie.SameSite != http.SameSiteLaxMode {
		t.Errorf("the cookie is %s", v.cookie)
	}
	v.expect(403, "POST", "/freeze", "everything=")
	v.expect(403, "POST", "/freeze", "everything=&"+other.csrf())
	v.expect(403, "POST", "/freeze", "everything=&"+v.csrf(), "Sec-Fetch-Site", "same-site")
	v.expect(400, "POST", "/freeze", "payee=+&"+v.csrf())
	if count := entryCount(withToken(t, w)); count != 0 {
		t.Errorf("%d changes were made", count)
	}
	policy := v.expect(303, "POST", "/freeze", "everything=&"+v.csrf()).Header().Get("Content-Security-Policy")
	if !strings.Contains(policy, "default-src 'none'") || !strings.Contains(policy, "frame-ancestors 'none'") || strings.Contains(policy, "unsafe") {
		t.Errorf("the policy is %s", policy)
	}
}

func TestASessionEndsWithSignOutTimeOrANewToken(t *testing.T) {
	t.Parallel()
	w := consoletest.New(t, company)
	v, leaving := signIn(t, w), signIn(t, w)
	leaving.expect(303, "POST", "/sign-out", leaving.csrf())
	leaving.expect(303, "GET", "/", "")
	(&visitor{t, consoletest.Over(t, company, w.Books).Handler(), "", v.cookie}).expect(200, "GET", "/", "")
	changed := consoletest.Over(t, `{"operators": [{"name": "ops", "token": "a-new-token"}]}`, w.Books)
	(&visitor{t, changed.Handler(), "", v.cookie}).expect(303, "GET", "/", "")
	w.Pass(12 * time.Hour)
	v.expect(303, "GET", "/", "")
}

func TestSignInLeadsOnlyToThisSite(t *testing.T) {
	t.Parallel()
	v := &visitor{t: t, handler: consoletest.New(t, company).Handler()}
	for next, want := range map[string]string{
		"/approvals/apr_1?x=y": "/approvals/apr_1?x=y", "//other.test": "/", `/\other.test`: "/", "https://other.test/": "/", "/\t/other.test": "/", "": "/",
	} {
		form := url.Values{"token": {consoletest.OperatorToken + "\n"}, "next": {next}}
		if got := v.expect(303, "POST", "/sign-in", form.Encode()).Header().Get("Location"); got != want {
			t.Errorf("%q leads to %q", next, got)
		}
	}
}
