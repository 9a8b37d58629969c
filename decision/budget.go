package decision

func checkDeploymentCaps(f *Facts) Check {
	caps := f.Principal.Deployment
	switch {
	case caps.PerPayment != nil && f.Payment.Amount.Exceeds(*caps.PerPayment):
		return denied(TransactionCapExceeded, "$%s is over the overall cap of $%s for one payment.", f.Payment.Amount, caps.PerPayment)
	case f.overspends(caps.Daily, f.Ledger.DeploymentDaily):
		return f.shortfall(DailyCapExceeded, "the overall daily cap", *caps.Daily, f.Ledger.DeploymentDaily)
	}
	return passed
}

func checkAgentCaps(f *Facts) Check {
	limits, task, ledger, amount := &f.Principal.Limits, f.Principal.Task, &f.Ledger, f.Payment.Amount
	switch {
	case amount.Exceeds(limits.PerPayment):
		return denied(AgentTransactionCapExceeded, "$%s is over the agent's cap of $%s for one payment.", amount, limits.PerPayment)
	case f.overspends(&limits.Daily, ledger.AgentDaily):
		return f.shortfall(AgentDailyCapExceeded, "the agent's daily cap", limits.Daily, ledger.AgentDaily)
	case f.overspends(task.Budget, ledger.Task):
		return f.shortfall(TaskBudgetExceeded, "the task's budget", *task.Budget, ledger.Task)
	case !ledger.Resent && limits.Rate.Payments > 0 && ledger.Recent >= limits.Rate.Payments:
		return denied(VelocityLimitExceeded, "The agent has reached its rate of %d payments in %s. Wait, then try again.", limits.Rate.Payments, limits.Rate.Period)
	}
	return passed
}

func checkRepeat(f *Facts) Check {
	if !f.Ledger.Resent && f.Ledger.Undelivered > f.Principal.Limits.Repeats {
		return asked(RepeatPurchase, "An earlier payment for this same request bought nothing and can still be cashed. Send that payment again, or wait until it expires.")
	}
	return passed
}

func checkThreshold(f *Facts) Check {
	if threshold := f.Principal.Limits.ApproveAbove; threshold != nil && f.Payment.Amount.Exceeds(*threshold) {
		return asked(ApprovalRequired, "$%s is over $%s, so a human must approve it.", f.Payment.Amount, threshold)
	}
	return passed
}

func (f *Facts) overspends(limit *Money, spent Money) bool {
	charge := f.Charge()
	return limit != nil && (!charge.IsZero() || f.Ledger.CreditEntry != 0) && spent.Add(charge).Exceeds(*limit)
}

func (f *Facts) shortfall(code Code, what string, limit, spent Money) Check {
	if f.Charge().IsZero() {
		return denied(code, "With this purchase $%s is counted, which is over %s of $%s.", spent, what, limit)
	}
	return denied(code, "$%s is more than the $%s left of %s of $%s.", f.Charge(), limit.Sub(spent), what, limit)
}

// Remaining is what an agent may still spend.
type Remaining struct {
	// Task is nil when the task has no budget.
	Task *Money `json:"task,omitempty"`
	// Daily is the smaller of what the agent's and the deployment's caps leave.
	Daily Money `json:"daily"`
}

// Remaining is what is left once a further amount is spent.
func (f *Facts) Remaining(further Money) Remaining {
	left := Remaining{Daily: f.Principal.Limits.Daily.Sub(f.Ledger.AgentDaily)}
	if shared := f.Principal.Deployment.Daily; shared != nil {
		left.Daily = left.Daily.Min(shared.Sub(f.Ledger.DeploymentDaily))
	}
	left.Daily = left.Daily.Sub(further)
	if task := f.Principal.Task; task != nil && task.Budget != nil {
		left.Task = new(task.Budget.Sub(f.Ledger.Task).Sub(further))
	}
	return left
}
