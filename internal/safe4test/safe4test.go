// Package safe4test runs the real safe4 for end-to-end tests. The test binary
// runs itself again as safe4, so nothing is built, and -race covers the server.
//
//	func TestMain(m *testing.M) { safe4test.Main(m) }
//
//	func TestPurchase(t *testing.T) {
//		t.Parallel()
//		seller := safe4test.NewTLSSeller(t)
//		server := safe4test.Start(t, safe4test.Config{Seller: seller, Task: "budget 5"}.String())
//		agent := server.Agent(t, safe4test.Egress, safe4test.AgentToken)
//		agent.Buy(seller.Sell("/prices", safe4test.OnTask, "0.25")).Expect(200, "TASK_PURCHASE_MATCH")
//	}
//
// The package imports all of safe4, so use it from an external test package.
package safe4test

import (
	"crypto/x509"
	"os"
	"os/exec"
	"runtime"
	"testing"
	"time"

	"github.com/safe4-proxy/safe4/internal/cli"
)

// Patience is how long a test waits for what must happen. It suits a machine
// that is badly overloaded.
const Patience = 2 * time.Minute

const childVariable = "SAFE4TEST_BE_SAFE4"

// Main is the whole of a TestMain.
func Main(m *testing.M) {
	if os.Getenv(childVariable) == "" {
		os.Exit(m.Run())
	}
	go exitWithParent()
	if runtime.GOOS == "darwin" || runtime.GOOS == "windows" {
		// These systems' verifiers do not read SSL_CERT_FILE.
		_ = os.Setenv("GODEBUG", "x509usefallbackroots=1")
		x509.SetFallbackRoots(SellerRoots())
	}
	cli.Main()
	os.Exit(0)
}

// exitWithParent leaves no server behind a test that timed out.
func exitWithParent() {
	for parent := os.Getppid(); os.Getppid() == parent; {
		time.Sleep(time.Second)
	}
	os.Exit(1)
}

// Eventually waits until a condition holds.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// Receive waits for a value from a channel, or for its closing.
func Receive[T any](t testing.TB, what string, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(Patience):
		t.Fatalf("gave up waiting for %s", what)
	}
	return value
}

// NeedTool returns the path of a program. Without it the test is skipped, or fails in CI.
func NeedTool(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil && os.Getenv("CI") != "true" {
		t.Skipf("%s is not installed", name)
	}
	Must(t, err)
	return path
}

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
