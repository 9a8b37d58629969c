package x402

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/ethereum/go-ethereum/crypto"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/safe4-proxy/safe4/x402/internal/rawjson"
)

const (
	maxFacilitatorAnswerBytes = 64 << 10
	facilitatorConnections    = 64
)

// undecidedReasons are parts of the reasons by which a facilitator says that it does not know.
var undecidedReasons = []string{"pending", "duplicate_settlement", "failed_to_get", "failed_to_check", "unexpected", "timeout", "timed_out"}

// usedRevert is how a token built on OpenZeppelin's ERC3009 reports a spent nonce. On a chain without
// Multicall3 the official facilitator only quotes it. The message also quotes the buyer's longer hex values.
var usedRevert = regexp.MustCompile(fmt.Sprintf(`\b(ERC3009UsedAuthorization|%#x)\b`, crypto.Keccak256([]byte("ERC3009UsedAuthorization(address,bytes32)"))[:4]))

// Facilitator is a client for the service that puts a seller's payments on chain.
type Facilitator struct {
	base   *url.URL
	header http.Header
	client *http.Client
}

// NewFacilitator makes a client that sends header with each request. It obeys no
// proxy variable and follows no redirect: what it sends can be cashed.
func NewFacilitator(address string, header http.Header) (*Facilitator, error) {
	base, err := url.Parse(address)
	if err != nil || base.Scheme != "http" && base.Scheme != "https" || base.Host == "" {
		return nil, errors.New("it must be a URL that starts with https:// or http://")
	}
	transport := &http.Transport{ForceAttemptHTTP2: true, MaxIdleConnsPerHost: facilitatorConnections}
	return &Facilitator{base, header, &http.Client{
		Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// Close lets go of the connections that are idle.
func (f *Facilitator) Close() { f.client.CloseIdleConnections() }

// Cheque is a signed payload, with the seller's own terms for it.
type Cheque struct {
	Payload  jsontext.Value `json:"payload"`
	Accepted Requirements   `json:"accepted"`
	Resource Resource       `json:"resource"`
}

// Verify returns why a payment cannot be settled, or "" if it can. An error means no answer.
func (f *Facilitator) Verify(ctx context.Context, cheque *Cheque) (reason string, err error) {
	status, body, err := f.post(ctx, "verify", cheque)
	if err != nil {
		return "", err
	}
	var answer struct {
		Valid   *bool  `json:"isValid"`
		Reason  string `json:"invalidReason"`
		Message string `json:"invalidMessage"`
	}
	switch err := json.Unmarshal(body, &answer); {
	case err != nil || answer.Valid == nil || *answer.Valid && status != http.StatusOK:
		return "", fmt.Errorf("the facilitator answered /verify with status %d and no verdict", status)
	case *answer.Valid:
		return "", nil
	case usedRevert.MatchString(answer.Message):
		return "invalid_exact_evm_nonce_already_used", nil
	case undecided(status, answer.Reason):
		return "", fmt.Errorf("the facilitator could not verify: status %d, %s", status, withoutSecrets(answer.Reason))
	}
	return withoutSecrets(cmp.Or(answer.Reason, "no reason given")), nil
}

// Settle has a payment cashed. After an error the money may have moved, or may
// yet, and the Settlement names the transaction if the facilitator did.
func (f *Facilitator) Settle(ctx context.Context, cheque *Cheque) (Settlement, error) {
	status, body, err := f.post(ctx, "settle", cheque)
	if err != nil {
		return Settlement{}, err
	}
	answer, _ := rawjson.ParseUnique(body)
	switch settlement, ok := readSettlement(answer); {
	case !ok || settlement.Success && status != http.StatusOK:
		return Settlement{}, fmt.Errorf("the facilitator answered /settle with status %d and no result", status)
	case !settlement.Success && undecided(status, settlement.ErrorReason):
		return settlement, fmt.Errorf("the facilitator has no result yet: status %d, %s", status, settlement.ErrorReason)
	default:
		return settlement, nil
	}
}

func undecided(status int, reason string) bool {
	return status >= http.StatusInternalServerError || slices.ContainsFunc(undecidedReasons, func(part string) bool { return strings.Contains(reason, part) })
}

// MeansUsed reports whether a facilitator's reason says that the chain has seen the payment's nonce.
func MeansUsed(reason string) bool { return strings.Contains(reason, "already_used") }

// post makes the envelope itself, so nothing unsigned of the buyer's reaches the facilitator.
func (f *Facilitator) post(ctx context.Context, step string, cheque *Cheque) (status int, answer []byte, err error) {
	body, err := json.Marshal(map[string]any{
		"x402Version": 2, "paymentRequirements": cheque.Accepted,
		"paymentPayload": map[string]any{"x402Version": 2, "payload": cheque.Payload, "accepted": cheque.Accepted, "resource": cheque.Resource},
	}, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return 0, nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, f.base.JoinPath(step).String(), bytes.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	maps.Copy(request.Header, f.header)
	request.Header.Set("Content-Type", "application/json")
	response, err := f.client.Do(request)
	if err != nil {
		// The outer error quotes the URL, which may hold a key.
		return 0, nil, fmt.Errorf("the facilitator did not answer /%s: %w", step, cmp.Or(errors.Unwrap(err), err))
	}
	defer response.Body.Close()
	answer, err = io.ReadAll(io.LimitReader(response.Body, maxFacilitatorAnswerBytes))
	return response.StatusCode, answer, err
}
