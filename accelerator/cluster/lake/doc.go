// Package lake is the store of the cluster's tables: Parquet files under Iceberg's metadata, which Trino reads.
//
// A table is a stack of layers. Each has new rows, and the identities of the rows that it deletes from those beneath.
// A local file says which layers count and how far the log is applied, in one transaction, so a change is applied
// once through any crash. The catalog only shows Trino what that file says. docs/cluster.md has the reasons.
package lake
