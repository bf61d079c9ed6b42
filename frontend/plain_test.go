package frontend

import "accelproxy/internal/testkit/pgtest"

// These tests speak the raw protocol and compare its bytes. Those of TLS and passwords ask for them by name.
func init() { pgtest.Plain = true }
