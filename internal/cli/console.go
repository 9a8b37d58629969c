package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/safe4-proxy/safe4/internal/console"
	"github.com/safe4-proxy/safe4/internal/reply"
)

const defaultConsoleURL = "http://127.0.0.1:8404"

const viaConsole = `

It talks to the console at SAFE4_CONSOLE_URL (default ` + defaultConsoleURL + `) with
SAFE4_OPERATOR_TOKEN.`

// consoleClient ignores proxy variables: a shell that has run `safe4 env` must
// not send the operator's token through the agents' door.
var consoleClient = &http.Client{Transport: &http.Transport{}, CheckRedirect: keepMethod}

// keepMethod follows no redirect that makes a GET of a change. That would list
// the freezes, and pass for having made one.
func keepMethod(next *http.Request, before []*http.Request) error {
	const mostRedirects = 10
	if next.Method != before[0].Method || len(before) >= mostRedirects {
		return http.ErrUseLastResponse
	}
	return nil
}

// callConsole returns the body of the running console's answer, if that is a success.
func callConsole(ctx context.Context, method, path string, input any) (io.ReadCloser, error) {
	token := setting("SAFE4_OPERATOR_TOKEN")
	if token == "" {
		return nil, errors.New("set SAFE4_OPERATOR_TOKEN to ask a running safe4, or read a stopped one with --data DIR")
	}
	var body bytes.Buffer
	if input != nil {
		if err := printJSON(&body, input); err != nil {
			return nil, err
		}
	}
	base := strings.TrimRight(cmp.Or(setting("SAFE4_CONSOLE_URL"), defaultConsoleURL), "/")
	request, err := http.NewRequestWithContext(ctx, method, base+path, &body)
	if err != nil {
		return nil, fmt.Errorf("SAFE4_CONSOLE_URL: %w", err)
	}
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("Content-Type", "application/json")
	response, err := consoleClient.Do(request)
	if err != nil {
		return nil, fmt.Errorf("no console answers (is safe4 running with a safe4_console, and SAFE4_CONSOLE_URL its address?): %w", err)
	}
	return successBody(response, base)
}

func successBody(response *http.Response, from string) (io.ReadCloser, error) {
	if response.StatusCode < http.StatusMultipleChoices {
		return response.Body, nil
	}
	defer response.Body.Close()
	answer := reply.Error{Status: response.StatusCode}
	if json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&answer) != nil || answer.Code == "" {
		return nil, fmt.Errorf("%s answered %s: is that a safe4_console?", from, response.Status)
	}
	return nil, &answer
}

// askConsole is callConsole for an answer in JSON.
func askConsole(ctx context.Context, method, path string, input, output any) error {
	return consoleDoor(callConsole).ask(ctx, method, path, input, output)
}

// consoleDoor is callConsole, or its like for a stopped store.
type consoleDoor func(ctx context.Context, method, path string, input any) (io.ReadCloser, error)

func (call consoleDoor) ask(ctx context.Context, method, path string, input, output any) error {
	body, err := call(ctx, method, path, input)
	if err != nil {
		return err
	}
	defer body.Close()
	return json.NewDecoder(body).Decode(output)
}

// withConsole gives a command the running console or, with --data, the same
// routes over a stopped store.
func withConsole(cmd *cobra.Command, use func(consoleDoor) error) error {
	if cmd.Flag("data") == nil {
		return use(callConsole)
	}
	return withChain(cmd.Context(), flagText(cmd, "data"), func(c chain) error {
		if c.books == nil {
			return use(callConsole)
		}
		return use(inProcess(console.Stopped(c.books)))
	})
}
