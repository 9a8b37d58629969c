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
	"os"
	"strings"

	"github.com/safe4-proxy/safe4/internal/reply"
)

const defaultConsoleURL = "http://127.0.0.1:8404"

// consoleClient ignores proxy variables: a shell that has run `safe4 env` must
// not send the operator's token through the agents' door.
var consoleClient = &http.Client{Transport: &http.Transport{}}

// callConsole returns the body of the running console's answer, if that is a success.
func callConsole(ctx context.Context, method, path string, input any) (io.ReadCloser, error) {
	token := strings.TrimSpace(os.Getenv("SAFE4_OPERATOR_TOKEN"))
	if token == "" {
		return nil, errors.New("set SAFE4_OPERATOR_TOKEN to ask a running safe4, or read a stopped one with --data DIR")
	}
	var body bytes.Buffer
	if input != nil {
		if err := printJSON(&body, input); err != nil {
			return nil, err
		}
	}
	base := strings.TrimRight(cmp.Or(os.Getenv("SAFE4_CONSOLE_URL"), defaultConsoleURL), "/")
	request, err := http.NewRequestWithContext(ctx, method, base+path, &body) //nolint:gosec // the operator's own setting
	if err != nil {
		return nil, fmt.Errorf("SAFE4_CONSOLE_URL: %w", err)
	}
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("Content-Type", "application/json")
	response, err := consoleClient.Do(request) //nolint:gosec // the operator's own setting
	if err != nil {
		return nil, fmt.Errorf("no console answers (is safe4 running with a safe4_console, and SAFE4_CONSOLE_URL its address?): %w", err)
	} else if response.StatusCode < http.StatusMultipleChoices {
		return response.Body, nil
	}
	defer response.Body.Close()
	var answer reply.Error
	if json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&answer) != nil || answer.Code == "" {
		return nil, fmt.Errorf("%s answered %s: is that a safe4_console?", base, response.Status)
	}
	return nil, &answer
}

// askConsole is callConsole for an answer in JSON.
func askConsole(ctx context.Context, method, path string, input, output any) error {
	body, err := callConsole(ctx, method, path, input)
	if err != nil {
		return err
	}
	defer body.Close()
	return json.NewDecoder(body).Decode(output)
}
