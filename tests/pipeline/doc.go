// Package pipeline tests the way of a statement through the proxy: what it means, who may run it, and how long it may take.
package pipeline
