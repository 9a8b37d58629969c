package metrics

import (
	"time"

	"go.uber.org/zap"

	"github.com/safe4-proxy/safe4/internal/audit"
	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/internal/report"
)

// LogDecision writes no text of an agent's or a seller's but the host. The audit
// entry that the line names has the rest.
func LogDecision(log *zap.Logger, entry *firewall.DecisionEntry, link audit.Link, took time.Duration) {
	line := log.Check(zap.InfoLevel, "decision")
	if line == nil {
		return
	}
	result, code := report.ResultOf(&entry.Ruling)
	wouldBe, approval := zap.Skip(), zap.Skip()
	if result == report.Observed {
		wouldBe = zap.String("would_be", string(code))
	}
	if entry.ApprovalID != "" {
		approval = zap.String("approval_id", entry.ApprovalID)
	}
	line.Write(
		zap.Uint64("entry", link.Sequence), zap.String("result", string(result)), zap.String("reason_code", string(entry.ReasonCode)), wouldBe, approval,
		zap.String("agent", entry.Agent), zap.String("task_id", report.BoundTask(&entry.Ruling)), zap.String("stage", entry.Stage),
		zap.String("host", entry.Facts.Request.Host), zap.String("amount", entry.Facts.Payment.Amount.String()), zap.Duration("duration", took),
	)
}
