// Package incremental keeps the column copy current. It makes each table's first copy, follows the change log
// into per-table buckets, applies them, heals schema changes, and pins tables at one commit for a query.
// docs/replication.md explains why each step is safe.
package incremental
