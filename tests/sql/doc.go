// Package sql proves that accelerated queries give PostgreSQL's own bytes. PostgreSQL is the oracle for
// every expected value.
package sql
