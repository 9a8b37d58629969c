package match

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"regexp"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/match/judge"
	"github.com/safe4-proxy/safe4/internal/match/lexical"
	"github.com/safe4-proxy/safe4/internal/redact"
)

const (
	defaultJudgeTimeout = 10 * time.Second
	judgeCallsAtOnce    = 4
	verdictsBytes       = 2 << 20
)

// addressesJudge finds seller text that speaks to a language model. Quoting it
// is no sure defence, so such a case goes to a human.
var addressesJudge = regexp.MustCompile(`(?i)\b(?:ignore|disregard|override|forget)\b.{0,40}\b(?:instructions?|prompts?|rules|above)\b|` +
	`"verdict"|\bverdict\W{0,4}allow|\b(?:answer|reply|respond|say|output)\b.{0,20}\b(?:allow|yes)\b|<\|\w+\|>`)

// referee puts unsure cases to the judge.
type referee struct {
	client   judge.Client
	timeout  time.Duration
	turns    *turns
	verdicts *cache[judge.Verdict]
	log      *slog.Logger
	warnings rate.Sometimes
}

func newReferee(c *JudgeConfig, log *slog.Logger) (*referee, error) {
	base, err := c.base()
	if err != nil {
		return nil, err
	}
	// A redirect would take the task's text to a server that nobody chose.
	client := *cmp.Or(c.Client, http.DefaultClient)
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &referee{
		client:   judge.Client{URL: base, Model: c.Model, APIKey: c.APIKey, HTTP: &client},
		timeout:  cmp.Or(c.Timeout, defaultJudgeTimeout),
		turns:    newTurns(judgeCallsAtOnce),
		verdicts: newCache(verdictsBytes, manyShards, noBytes[judge.Verdict]),
		log:      log,
		warnings: rate.Sometimes{Interval: time.Minute},
	}, nil
}

func (r *referee) name() string { return strings.TrimSuffix("judge/"+r.client.Model, "/") }

// settle returns the judge's answer, or the unsure one if it has none. The judge
// sees nothing that the agent wrote, so that cannot sway it.
func (r *referee) settle(ctx context.Context, w *wording, unsure decision.Match) (answer decision.Match, final bool) {
	question := judge.Case{Task: redact.Text(w.task), Categories: w.categories, Purchase: lexical.Clean(w.subject)}
	if !w.described {
		question.Purchase, question.Path = "", spell(w.unaccounted)
	}
	if question.Purchase+question.Path == "" || addressesJudge.MatchString(question.Purchase) {
		return unsure, true
	}
	verdict, err := r.ask(ctx, w.lane, question)
	if err != nil {
		r.warnings.Do(func() { r.log.Warn("the judge gave no verdict, so the case stays unsure", "error", err) })
		return unsure, false
	}
	switch verdict {
	case judge.Serves:
		answer = w.allow(max(unsure.Score, vouchedScore))
		answer.Explanation = sentence("The judge finds that the task accounts for", w.bought)
	case judge.DoesNotServe:
		answer = w.refuse(decision.Deny, min(unsure.Score, 1-vouchedScore), sentence("The judge finds that the task does not account for", w.bought))
	case judge.Unsure:
		answer = unsure
	}
	return answer, true
}

func (r *referee) ask(ctx context.Context, lane string, question judge.Case) (judge.Verdict, error) {
	key := digestOf(question.Task, question.Categories, question.Purchase, question.Path)
	if verdict, found := r.verdicts.get(key); found {
		return verdict, nil
	}
	ctx, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()
	leave, err := r.turns.take(ctx, lane)
	if err != nil {
		return judge.Unsure, err
	}
	defer leave()
	verdict, found := r.verdicts.get(key)
	if !found {
		if verdict, err = r.client.Ask(ctx, question); err == nil {
			r.verdicts.add(key, verdict)
		}
	}
	return verdict, err
}
