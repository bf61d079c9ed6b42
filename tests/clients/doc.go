// Package clients drives the real binary with real drivers and tools. scripts/install-clients sets them up.
package clients
