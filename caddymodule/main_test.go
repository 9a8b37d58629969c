package caddymodule_test

import (
	"testing"

	"github.com/safe4-proxy/safe4/internal/safe4test"
)

func TestMain(m *testing.M) { safe4test.Main(m) }
