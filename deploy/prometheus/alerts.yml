# Alert rules for safe4, scraped as the job "safe4". See docs/metrics.md.
# Gauges come from the store, so every replica reports the same value: they are joined with max.
groups:
  - name: safe4
    rules:
      - alert: Safe4Down
        expr: up{job="safe4"} == 0 or safe4_store_up == 0 or absent(up{job="safe4"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: safe4 or its store does not answer, so no payment can leave through it.
      - alert: Safe4CannotCommit
        expr: increase(safe4_commit_failures_total[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: The store refuses writes, and payments get a 503. Check the disk or the database.
      - alert: Safe4Bypassed
        expr: max(delta(safe4_bypass_transfers[30m])) > 0
        labels: {severity: critical}
        annotations:
          summary: Money left an agent's wallet without safe4. Run safe4 audit tail --kind bypass.
      - alert: Safe4BudgetNearlySpent
        expr: max by (budget, agent) (safe4_budget_spent_dollars / (safe4_budget_limit_dollars > 0)) >= 0.9
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.budget }} budget {{ with $labels.agent }}of {{ . }} {{ end }}is {{ $value | humanizePercentage }} spent.
      - alert: Safe4OffTaskPurchases
        # A series starts with its first decision, which increase() alone would miss.
        expr: |
          sum by (agent, result) (
            (
              safe4_decisions_total{reason_code=~"PURCHASE_PURPOSE_MISMATCH|.*_OUTSIDE_TASK", agent!="wallet:*"}
              unless last_over_time(safe4_decisions_total[10m] offset 10m)
            )
            or increase(safe4_decisions_total{reason_code=~"PURCHASE_PURPOSE_MISMATCH|.*_OUTSIDE_TASK", agent!="wallet:*"}[10m])
          ) >= 3
        labels: {severity: warning}
        annotations:
          summary: Agent {{ $labels.agent }} keeps trying to buy outside its task ({{ $labels.result }}).
      - alert: Safe4UnconfirmedGrows
        expr: max(delta(safe4_unconfirmed_payments[1h])) >= 10
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Payments leave and are not reported settled. Run safe4 payments --state unconfirmed.
      - alert: Safe4ApprovalWaiting
        expr: max(safe4_approval_oldest_age_seconds) > 1800
        labels: {severity: warning}
        annotations:
          summary: An approval has waited more than 30 minutes. Run safe4 approvals.
      - alert: Safe4ActionsBackedUp
        expr: max(safe4_actions{status="pending"}) > 100
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: More than 100 actions wait for delivery.
      - alert: Safe4SlowDecisions
        expr: histogram_quantile(0.99, sum by (le) (rate(safe4_decision_duration_seconds_bucket{stage="payment"}[5m]))) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One payment in a hundred waits more than half a second for its decision.
      - alert: Safe4Frozen
        expr: max(safe4_freezes) > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: Something has been frozen for an hour. Run safe4 freeze list.
