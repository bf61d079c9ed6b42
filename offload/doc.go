// Package offload answers a query from the copy. One pipeline serves a client's query, EXPLAIN ACCELERATION,
// validation, shadow mode and advice, which differ in their engine and in where they stop:
//
//	probe → bind → pin → rewrite and compile → run → sink
//
// A step that fails with an *eligibility.Refusal leaves the statement to the source. Any other error is final.
package offload
