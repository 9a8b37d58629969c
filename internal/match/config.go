package match

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/safe4-proxy/safe4/internal/match/hub"
)

// ModelOff is the Config.Model that leaves the decision to the word-level scorer.
const ModelOff = "off"

// Config chooses a matcher.
type Config struct {
	// Model is a folder with the pinned model's files, its hub name, or ModelOff.
	// Default: the pinned model, from the user's cache or the hub.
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
	if _, err := c.folder(); err != nil || c.Judge == nil {
		return err
	}
	if c.Judge.Timeout < 0 {
		return fmt.Errorf("the judge's timeout %s is negative: write it like 10s", c.Judge.Timeout)
	}
	_, err := c.Judge.base()
	return err
}

var hubName = regexp.MustCompile(`^\w[\w.-]*/\w[\w.-]*$`)

// folder returns the folder that Model names, or "" if it names none.
func (c Config) folder() (string, error) {
	if c.Model == "" || c.Model == ModelOff {
		return "", nil
	}
	info, err := os.Stat(c.Model)
	switch {
	case err == nil && !info.IsDir():
		return "", fmt.Errorf("model %s is a file: name the folder that holds it", c.Model)
	case err == nil:
		return c.Model, brokenFolder(c.Model, hub.Pinned.Present(c.Model))
	case strings.EqualFold(c.Model, hub.Pinned.Name):
		return "", nil
	case hubName.MatchString(c.Model):
		return "", fmt.Errorf("model %s is not a folder, and the only hub model that the thresholds hold for is %s: "+
			"name that, a folder made by `safe4 model pull --dir`, or off", c.Model, hub.Pinned.Name)
	}
	return "", brokenFolder(c.Model, err)
}

func brokenFolder(dir string, cause error) error {
	if cause == nil {
		return nil
	}
	return fmt.Errorf("model folder %s does not hold %s: %w; fill it with `safe4 model pull --dir %[1]s`, or set the model to off",
		dir, hub.Pinned.Name, cause)
}

func (c *JudgeConfig) base() (*url.URL, error) {
	base, err := url.Parse(c.URL)
	if err != nil || base.Hostname() == "" || base.Scheme != "http" && base.Scheme != "https" {
		// The URL is left out, since it may hold a password.
		return nil, errors.New("the judge's address is not an http or https URL: write it like http://127.0.0.1:8081/v1")
	}
	return base, nil
}
