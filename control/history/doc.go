// Package history is the proxy's memory: what ran where and how fast, what runs now, and what a DBA or a
// validation has kept off the accelerator. It shows no literals, and is safe for concurrent use.
package history
