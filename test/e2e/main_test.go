// Package e2e tries Muster as its users do: the built programs, over real NATS, on the test node.
package e2e

import (
	"testing"

	"github.com/podmuster/muster/test/harness"
)

const root = "../.."

func TestMain(m *testing.M) { harness.Main(m) }
