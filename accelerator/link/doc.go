// Package link carries replica.Accelerator between processes, as gRPC with CBOR messages. A snapshot is one
// stream: a pin, then queries, each answered by rows and by questions for the source. It does not link DuckDB.
package link
