// Package replica is the contract between those who keep the column copy and those who query it:
// how values are stored, how a snapshot is pinned, and how the copy is controlled.
package replica
