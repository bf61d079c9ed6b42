// Package replication tests replication in the real binary.
package replication
