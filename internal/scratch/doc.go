// Package scratch runs a throwaway PostgreSQL on loopback, for the demo and the tests. The server and its
// files go away with the process that started it, however that process ends.
package scratch
