// Package ops tests the binary as a DBA runs it.
package ops
