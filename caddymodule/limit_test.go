package caddymodule

import (
	"os"
	"strconv"
)

// A test's server may be given a limit that is cheap to reach.
func init() {
	if limit, err := strconv.ParseInt(os.Getenv("SAFE4TEST_MAX_CONNECTIONS"), 10, 64); err == nil {
		maxConnections = limit
	}
}
