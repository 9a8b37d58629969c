# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
tests:
  - name: a healthy deployment raises nothing
    interval: 1m
    input_series:
      - {series: 'up{job="safe4"}', values: 1x90}
      - {series: safe4_store_up, values: 1x90}
      - {series: safe4_commit_failures_total, values: 2x90}
      - {series: safe4_bypass_transfers, values: 1x90}
      - {series: safe4_unconfirmed_payments, values: 40x90}
      - {series: 'safe4_budget_spent_dollars{budget="agent",agent="a"}', values: 8x90}
      - {series: 'safe4_budget_limit_dollars{budget="agent",agent="a"}', values: 10x90}
      - {series: 'safe4_decisions_total{agent="a",result="refused",reason_code="PURCHASE_PURPOSE_MISMATCH"}', values: 7x90}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 90m, exp_samples: []}

  - name: each fault raises its alert
    interval: 1m
    input_series:
      - {series: 'up{job="safe4"}', values: 0x90}
      - {series: safe4_commit_failures_total, values: 0+1x90}
      - {series: safe4_bypass_transfers, values: 0x80 1x10}
      - {series: safe4_unconfirmed_payments, values: 0+1x90}
      - {series: safe4_approval_oldest_age_seconds, values: 0+60x90}
      - {series: 'safe4_actions{status="pending"}', values: 200x90}
      - {series: safe4_freezes, values: 1x90}
      - {series: 'safe4_budget_spent_dollars{budget="agent",agent="a"}', values: 9.5x90}
      - {series: 'safe4_budget_limit_dollars{budget="agent",agent="a"}', values: 10x90}
      - {series: 'safe4_decision_duration_seconds_bucket{stage="payment",le="0.5"}', values: 0x90}
      - {series: 'safe4_decision_duration_seconds_bucket{stage="payment",le="1"}', values: 0+9x90}
      - {series: 'safe4_decision_duration_seconds_bucket{stage="payment",le="+Inf"}', values: 0+9x90}
      # These three came at once, and were the first of their kind.
      - {series: 'safe4_decisions_total{agent="a",result="refused",reason_code="COUNTERPARTY_OUTSIDE_TASK"}', values: _x86 3x4}
    promql_expr_test:
      - expr: count(count by (alertname) (ALERTS{alertstate="firing"}))
        eval_time: 90m
        exp_samples: [{labels: "{}", value: 10}]
    alert_rule_test:
      - alertname: Safe4BudgetNearlySpent
        eval_time: 90m
        exp_alerts:
          - exp_labels: {severity: warning, budget: agent, agent: a}
            exp_annotations: {summary: The agent budget of a is 95% spent.}
