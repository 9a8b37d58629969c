// Package browsertest drives Chromium, for tests of the console's pages.
package browsertest

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

// patience suits a machine that is badly overloaded.
const patience = 5 * time.Minute

// Browser is one tab.
type Browser struct {
	ctx context.Context
	t   testing.TB
}

// harmless starts the messages that are no fault of a page: an error answer that
// a test asked for, advice, and a test that reached a field before its autofocus did.
var harmless = []string{"Failed to load resource", "[DOM]", "Autofocus processing was blocked"}

// Start runs Chromium until the test ends. It can reach nothing but loopback. An
// error on a page, or anything that its content policy stops, fails the test.
func Start(t testing.TB) *Browser {
	t.Helper()
	path, err := exec.LookPath("google-chrome")
	if err != nil {
		path, err = exec.LookPath("chromium")
	}
	if err != nil && os.Getenv("CI") != "true" {
		t.Skip("chromium is not installed")
	} else if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	// Its sandbox cannot start in most containers, and it opens only the test's own pages.
	ctx, stop := chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.NoSandbox, chromedp.StartTimeout(patience), chromedp.WSURLReadTimeout(patience),
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
	ctx, closeTab := chromedp.NewContext(ctx)
	messages := chromedp.Console(ctx)
	var listening sync.WaitGroup
	listening.Go(func() {
		for message, err := range messages {
			if err == nil && !slices.ContainsFunc(harmless, func(start string) bool { return strings.HasPrefix(message.Text, start) }) {
				t.Errorf("the browser says: %s", message.Text)
			}
		}
	})
	t.Cleanup(func() { closeTab(); stop(); cancel(); listening.Wait() })
	return &Browser{ctx, t}
}

func run[T any](b *Browser, action chromedp.Action[T]) T {
	b.t.Helper()
	result, err := chromedp.Run(b.ctx, action)
	if err != nil {
		b.t.Fatal(err)
	}
	return result
}

// Desktop gives the tab the size of a laptop's window.
func (b *Browser) Desktop(height int64) { run(b, chromedp.EmulateViewport(1360, height)) }

// Phone gives it the size of a small phone.
func (b *Browser) Phone() {
	run(b, chromedp.EmulateViewport(360, 740, chromedp.EmulateMobile, chromedp.EmulateScale(1.5)))
}

// Open loads a page, and returns its status.
func (b *Browser) Open(url string) int64 {
	b.t.Helper()
	return run(b, chromedp.NavigateResponse(url)).Status
}

// Type types into a field.
func (b *Browser) Type(selector, text string) {
	b.t.Helper()
	run(b, chromedp.SendKeys(chromedp.CSS(selector), text))
}

// Follow clicks something that loads a page, and returns that page's status.
func (b *Browser) Follow(selector string) int64 {
	b.t.Helper()
	response, err := chromedp.RunResponse(b.ctx, chromedp.Click(chromedp.CSS(selector)))
	if err != nil {
		b.t.Fatalf("following %s: %v", selector, err)
	}
	return response.Status
}

// SignIn opens a page, and signs in on the way.
func (b *Browser) SignIn(url, token string) {
	b.t.Helper()
	b.Open(url)
	b.Type("[name=token]", token)
	if status := b.Follow("button"); status != 200 {
		b.t.Fatalf("signing in gave %d", status)
	}
}

// Ask returns the value of a JavaScript expression, as text.
func (b *Browser) Ask(expression string) string {
	b.t.Helper()
	return run(b, chromedp.Evaluate[string]("String("+expression+")"))
}

// Expect waits until the page shows each of some texts.
func (b *Browser) Expect(texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		for deadline := time.Now().Add(patience / 5); ; time.Sleep(50 * time.Millisecond) {
			// This fails while one page gives way to the next.
			shown, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string]("document.body.innerText"))
			if strings.Contains(shown, text) {
				break
			} else if time.Now().After(deadline) {
				b.t.Fatalf("the page does not show %q:\n%.3000s", text, shown)
			}
		}
	}
}

// Screenshot is a PNG of what is in the window.
func (b *Browser) Screenshot() []byte { return run(b, chromedp.CaptureScreenshot()) }
