// Package node tests and measures the accelerator through the real binary: remote nodes, priority and grooming.
package node
