// Package mixed runs reports through the proxy while pgbench writes.
package mixed
