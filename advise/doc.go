// Package advise tells what acceleration would do for a workload, before anything is copied. It puts each statement
// through the proxy's own binder and printer, and only reads from the source.
package advise
