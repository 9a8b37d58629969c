package mcp

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/safe4-proxy/safe4/internal/api"
	"github.com/safe4-proxy/safe4/internal/reply"
)

const maxAnswerBytes = 256 << 20

// Remote is a running safe4_api.
type Remote struct {
	// Client may be nil, for one that ignores proxy variables.
	Client         *http.Client
	BaseURL, Token string
	// ActionsOnly leaves out the tools that decide on purchases.
	ActionsOnly bool
}

// ServeStdio serves a remote's tools over stdin and stdout, until the input ends.
func ServeStdio(ctx context.Context, remote Remote) error {
	// .NET and PowerShell start a child's input with a byte-order mark.
	input := transform.NewReader(os.Stdin, unicode.BOMOverride(transform.Nop))
	return Serve(ctx, &sdk.IOTransport{Reader: io.NopCloser(input), Writer: keptOpen{os.Stdout}}, remote)
}

type keptOpen struct{ io.Writer }

func (keptOpen) Close() error { return nil }

// Serve is ServeStdio for any transport.
func Serve(ctx context.Context, transport sdk.Transport, remote Remote) error {
	r := relay{client: *cmp.Or(remote.Client, &http.Client{}), token: remote.Token}
	r.url = strings.TrimSuffix(strings.TrimRight(remote.BaseURL, "/"), "/mcp") + "/mcp"
	// A shell that has run `safe4 env` names safe4 as its proxy. Neither that nor a redirect gets the token.
	r.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	if r.client.Transport == nil {
		r.client.Transport = &http.Transport{}
	}
	var list sdk.ListToolsResult
	if err := r.post(ctx, "tools/list", "", &sdk.ListToolsParams{Meta: relayMeta(nil, nil)}, &list); err != nil {
		return err
	}
	instructions := api.Overview
	if remote.ActionsOnly {
		instructions = ""
		list.Tools = slices.DeleteFunc(list.Tools, func(tool *sdk.Tool) bool { return strings.HasPrefix(tool.Name, "safe4_") })
	}
	server := newServer(instructions)
	for _, tool := range list.Tools {
		server.AddTool(tool, r.callTool)
	}
	return server.Run(ctx, transport)
}

// relay passes each call on by itself, so it outlives a restart of the server.
type relay struct {
	client     http.Client
	url, token string
}

func relayMeta(own sdk.Meta, client *sdk.ClientCapabilities) sdk.Meta {
	meta, capabilities := sdk.Meta{}, map[string]any{}
	maps.Copy(meta, own)
	if client != nil && client.Elicitation != nil {
		capabilities["elicitation"] = client.Elicitation
	}
	meta[sdk.MetaKeyProtocolVersion], meta[sdk.MetaKeyClientCapabilities] = sessionlessVersion, capabilities
	return meta
}

// callTool returns a question for the user as it comes. The SDK then asks the
// client in the way that its protocol version knows.
func (r relay) callTool(ctx context.Context, request *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
	params := *request.Params
	params.Meta = relayMeta(params.Meta, request.ClientCapabilities())
	var answer sdk.CallToolResult
	var exact struct {
		StructuredContent json.RawMessage `json:"structuredContent"` // a number must not pass through a float
	}
	if err := r.post(ctx, "tools/call", params.Name, &params, &answer, &exact); err != nil {
		return failure(reply.Errorf(http.StatusServiceUnavailable, "UNAVAILABLE", "There was no answer, so do not pay. The call may still have arrived: %v", err)), nil
	}
	result := &sdk.CallToolResult{Meta: answer.Meta, Content: answer.Content, IsError: answer.IsError, InputRequests: answer.InputRequests}
	if exact.StructuredContent != nil {
		result.StructuredContent = exact.StructuredContent
	}
	return result, nil
}

// post makes one JSON-RPC call, and reads its result into each of results.
func (r relay) post(ctx context.Context, method, tool string, params any, results ...any) error {
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false) // an action's body is sent as it was written
	if err := encoder.Encode(map[string]any{"jsonrpc": "2.0", "id": 1, "method": method, "params": params}); err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, r.url, &body)
	if err != nil {
		return err
	}
	request.Header = http.Header{"Content-Type": {"application/json"}, "Mcp-Protocol-Version": {sessionlessVersion}, "Mcp-Method": {method}}
	if tool != "" {
		request.Header.Set("Mcp-Name", tool)
	}
	if r.token != "" {
		request.Header.Set("Authorization", "Bearer "+r.token)
	}
	response, err := r.client.Do(request)
	if err != nil {
		return fmt.Errorf("safe4 does not answer (is it running with a safe4_api at that address?): %w", err)
	}
	defer response.Body.Close()
	var answer struct {
		Result json.RawMessage `json:"result"`
		Error  *jsonrpc.Error  `json:"error"`
	}
	if json.NewDecoder(io.LimitReader(response.Body, maxAnswerBytes)).Decode(&answer) != nil || answer.Result == nil && answer.Error == nil {
		return fmt.Errorf("%s answered %s with no MCP message", request.URL.Redacted(), response.Status)
	} else if answer.Error != nil {
		return answer.Error
	}
	for _, into := range results {
		err = errors.Join(err, json.Unmarshal(answer.Result, into))
	}
	return err
}
