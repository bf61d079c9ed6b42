//go:build !linux

package priority

// Only Linux gives each thread its own niceness. Elsewhere, priority decides admission alone.

func threadID() int  { return 0 }
func lower(int, int) {}
func busy(int) bool  { return false }
