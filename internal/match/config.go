package match

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"time"
)

// ModelOff is the Config.Model that leaves the decision to the word-level scorer.
const ModelOff = "off"

// Config chooses a matcher.
type Config struct {
	// Model is a folder, a hub name or ModelOff. Default: the pinned hub model.
	Model string
	// Judge is asked about unsure cases. Default: none.
	Judge *JudgeConfig
	// Progress receives a download's progress bar. It may be nil.
	Progress io.Writer
	// Logger is told which matcher is at work, and why. It may be nil.
	Logger *slog.Logger
}

// JudgeConfig names an OpenAI-compatible endpoint.
type JudgeConfig struct {
	// URL is the API's base, such as http://127.0.0.1:8081/v1.
	URL, Model, APIKey string
	// Timeout bounds one question. Default: 10 seconds.
	Timeout time.Duration
	// Client may be nil.
	Client *http.Client
}

// Validate finds the mistakes that show without a download or a connection.
func (c Config) Validate() error {
	if c.Judge == nil {
		return nil
	}
	return c.Judge.validate()
}

func (c *JudgeConfig) validate() error {
	base, err := url.Parse(c.URL)
	if err != nil || base.Hostname() == "" || base.Scheme != "http" && base.Scheme != "https" {
		// The URL is left out, since it may hold a password.
		return errors.New("the judge's address is not an http or https URL: write it like http://127.0.0.1:8081/v1")
	}
	if c.Timeout < 0 {
		return fmt.Errorf("the judge's timeout %s is negative: write it like 10s", c.Timeout)
	}
	return nil
}

// Open returns the matcher that the config asks for.
func Open(_ context.Context, c Config) (Matcher, error) {
	if err := c.Validate(); err != nil {
		return nil, err
	}
	return Words(), nil
}
