package x402

import (
	"bytes"
	"fmt"
	n "github.com/safe4-proxy/safe4/x402/internal/bodyscan"
	o "github.com/safe4-proxy/safe4/x402/internal/zz_old"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"
)

func TestZDiff(t *testing.T) {
	r := rand.New(rand.NewPCG(uint64(time.Now().UnixNano()), 2))
	seeds := []string{load(plain).paymentJSON(), load("v2-exact-solana").paymentJSON(), load("v2-mcp-json").Payment.Message, `{"x402/payment":{}}`, `{"org.paymentauth/credential":1}`, `{"method":"sendBundle"}`, `{"a":"???>>>???","payload":{"s":"` + strings.Repeat("ab/", 30) + `"},"x402Version":1}`, `[1,2.5, 3e-4,` + strings.Repeat("7", 70) + `,1,2,"a",3,4]`, `{"transaction":"` + load("v2-exact-solana").tree().get("payload.transaction").(string) + `"}`}
	sp := []string{`"`, `\`, `\\`, `{`, `}`, `[`, `]`, `,`, `:`, " ", "\n", `\/`, `/`, `\u0034`, `\u4e2d`, `\n`, `1,2,`, `ſ`, "\x00", `!`, `\"`, `e`, `%7B`}
	found, total := 0, 0
	for end := time.Now().Add(20 * time.Second); time.Now().Before(end); total++ {
		s := seeds[r.IntN(len(seeds))]
		for range r.IntN(5) {
			switch r.IntN(9) {
			case 0:
				s = quote(s)
			case 1:
				s = encode(s)
			case 2:
				s = strings.ReplaceAll(s, "/", `\/`)
			case 3:
				s = `{"a":` + strings.Repeat(" ", r.IntN(70)) + s + `}`
			case 4:
				s = `[1, 2,3.5,` + s + `,4,5]`
			case 5:
				i := r.IntN(len(s))
				s = s[:i] + fmt.Sprintf(`\u%04x`, s[i]) + s[i+1:]
			case 6:
				s = `{"t":` + quote(strings.Repeat("x y\n", r.IntN(400))+s) + `}`
			default:
				i := r.IntN(len(s) + 1)
				s = s[:i] + sp[r.IntN(len(sp))] + s[min(len(s), i+r.IntN(2)):]
			}
		}
		b := []byte(s)
		x, y := n.Scan(b), o.Scan(b)
		if x.Pays() {
			found++
		}
		if !reflect.DeepEqual(x.Payments, y.Payments) || int(x.Fault) != int(y.Fault) || !reflect.DeepEqual(x.Cut, y.Cut) || int(x.Place) != int(y.Place) || !reflect.DeepEqual(x.Rails, y.Rails) {
			t.Fatalf("%q\n%v\n%v", s, x, y)
		}
		p, q := n.NewStream(), o.NewStream()
		for step := 1 + r.IntN(200); len(b) > 0; {
			k := min(len(b), 1+r.IntN(step))
			p.Write(b[:k], k == len(b))
			q.Write(b[:k], k == len(b))
			b = b[k:]
			if !bytes.Equal(p.Free(), q.Free()) || p.Pays() != q.Pays() || !reflect.DeepEqual(p.Rails, q.Rails) {
				t.Fatalf("stream %q", s)
			}
		}
	}
	t.Log(found, total)
}
