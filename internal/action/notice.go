package action

import (
	"context"
	"net/http"
	"strings"
	"time"
	"unicode"

	"github.com/go-json-experiment/json"

	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/internal/redact"
	"github.com/safe4-proxy/safe4/internal/store"
)

const (
	// maxNotices bounds the notices that wait for a webhook that is down.
	maxNotices = 1000
	// maxNoticeBytes is inside the 3,000 characters of a Slack section.
	maxNoticeBytes = 2900
)

// Webhook is where the operator wants to be told. Its URL is a secret, so it
// is neither stored nor logged.
type Webhook struct {
	URL string
	// Console is the base of each link, or "" for no link.
	Console   string
	Transport http.RoundTripper
}

// notify queues a notice. A full queue loses the notice, and never the payment that caused it.
func (q *Queue) notify(tx *store.Tx, now time.Time, notice firewall.Notice) error {
	waiting, _, err := store.Load[int](tx, unfinishedKey(""))
	if err != nil {
		return err
	} else if waiting >= maxNotices {
		q.dispatcher.log.Warn("a notification was dropped, because too many wait", "approval_id", notice.ApprovalID)
		return nil
	}
	message, err := json.Marshal(slackMessage(notice, q.settings.Webhook.Console))
	if err != nil {
		return err
	}
	j := newJob(kindNotice, now)
	j.Method, j.Retries = http.MethodPost, tellAttempts
	tx.Save(requestKey(j.ID), store.Raw(message))
	return q.move(tx, j, step{to: Pending})
}

func (q *Queue) sendNotice(ctx context.Context, c *claim) *result {
	hook := q.settings.Webhook
	if hook == nil {
		return &result{final: true, failure: &Failure{Source: FromFirewall, Message: "notify has left the configuration."}}
	}
	out, err := http.NewRequestWithContext(ctx, c.Method, hook.URL, strings.NewReader(string(c.source.request)))
	if err != nil {
		return &result{final: true, failure: &Failure{Source: FromFirewall, Message: "notify is not a URL."}}
	}
	out.Header = http.Header{"Content-Type": {jsonType}, "User-Agent": {userAgent}, KeyHeader: {c.Key}}
	if user := out.URL.User; user != nil {
		password, _ := user.Password()
		out.SetBasicAuth(user.Username(), password)
	}
	wire := &wire{transport: hook.Transport}
	response, err := wire.RoundTrip(out)
	return wire.read(response, err, nil)
}

type slackText struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

type slackBlock struct {
	Type string    `json:"type"`
	Text slackText `json:"text"`
}

type slackPayload struct {
	Text        string       `json:"text"`
	Blocks      []slackBlock `json:"blocks"`
	Parse       string       `json:"parse"`
	UnfurlLinks bool         `json:"unfurl_links"`
	UnfurlMedia bool         `json:"unfurl_media"`
}

var slackEscapes = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "`", "'")

// slackMessage keeps what sellers and agents wrote from becoming a link or a
// mention. Slack shows the plain_text block. Chats that read only text, as
// Markdown, get a code span.
func slackMessage(notice firewall.Notice, console string) slackPayload {
	plain := strings.Map(func(c rune) rune {
		if !unicode.IsGraphic(c) {
			return ' '
		}
		return c
	}, notice.Text)
	plain = redact.Shorten(slackEscapes.Replace(plain), maxNoticeBytes)
	message := slackPayload{Text: "`" + plain + "`", Parse: "none", Blocks: []slackBlock{{"section", slackText{"plain_text", plain}}}}

	var next string
	switch base := slackEscapes.Replace(strings.TrimRight(console, "/")); {
	case base != "" && notice.ApprovalID != "":
		next = "<" + base + "/approvals/" + notice.ApprovalID + "|Review it in safe4>"
	case base != "":
		next = "<" + base + "/|Open safe4>"
	case notice.ApprovalID != "":
		next = "To approve: safe4 approvals approve " + notice.ApprovalID
	default:
		return message
	}
	message.Text += "\n" + next
	message.Blocks = append(message.Blocks, slackBlock{"section", slackText{"mrkdwn", next}})
	return message
}
