//go:build e2e

// Package e2e tests the built packages on a booted machine. Run it with make e2e.
package e2e

import (
	"testing"

	"github.com/nodeagent/nodeagent/e2e/vm"
)

func TestMain(m *testing.M) { vm.Main(m) }
