// Package summary tests materialized query tables end to end.
package summary
