package x402

import (
	"time"

	"github.com/safe4-proxy/safe4/x402/internal/bodyscan"
)

// clockMargin is more than a chain's time, or this machine's, is ever off.
const clockMargin = time.Hour

// QuotesOnlyExpired reports whether a body's payments are only quoted, as in a prompt or a log,
// and have all long expired. Such a body pays nothing, whatever its signatures are worth.
func QuotesOnlyExpired(body []byte, now time.Time) bool {
	found := bodyscan.Scan(body)
	if found.Fault != 0 || found.Rails != nil || found.Place != PlaceOther || len(found.Payments) >= bodyscan.MaxPayments {
		return false
	}
	for _, text := range found.Payments {
		if p, err := ParsePayment(text); err != nil || !p.expiredBefore(now.Add(-clockMargin)) {
			return false
		}
	}
	return len(found.Payments) > 0
}

// expiredBefore is false for a payment with any part that could outlive its expiry, such as a voucher or an approval.
func (p *Payment) expiredBefore(t time.Time) bool {
	if len(p.approvals) > 0 {
		return false
	}
	switch signed := p.proof.(type) {
	case transfer:
		return signed.validBefore.LtUint64(uint64(max(t.Unix(), 0)))
	case *proxyPermit:
		return signed.deadline.LtUint64(uint64(max(t.Unix(), 0)))
	}
	return false
}
