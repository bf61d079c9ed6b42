// Package budget bounds the memory and the temporary files that all of a proxy's statements take together.
// Nothing waits for its share: past a budget, the source answers.
package budget

import "sync/atomic"

// The default limits, in bytes.
const (
	DefaultMemory = 512 << 20
	DefaultDisk   = 16 << 30
)

// The budgets belong to the process, as its memory does.
var memory, disk = newPool(DefaultMemory), newPool(DefaultDisk)

// SetLimits applies to later claims.
func SetLimits(memoryBytes, diskBytes int64) {
	memory.limit.Store(memoryBytes)
	disk.limit.Store(diskBytes)
}

// Used returns the bytes that are claimed.
func Used() (memoryBytes, diskBytes int64) { return memory.used.Load(), disk.used.Load() }

// Memory is one user's claim. The zero value holds nothing.
type Memory struct{ held int64 }

// Grow reports whether the claim could be raised.
func (m *Memory) Grow(bytes int) bool { return memory.grow(&m.held, int64(bytes)) }

// Release gives the whole claim back.
func (m *Memory) Release() { memory.release(&m.held) }

// Disk is one user's claim on temporary files. The zero value holds nothing.
type Disk struct{ held int64 }

// Grow reports whether the claim could be raised.
func (d *Disk) Grow(bytes int) bool { return disk.grow(&d.held, int64(bytes)) }

// Release gives the whole claim back.
func (d *Disk) Release() { disk.release(&d.held) }

type pool struct{ limit, used atomic.Int64 }

func newPool(limit int64) *pool {
	p := &pool{}
	p.limit.Store(limit)
	return p
}

// grow keeps the last quarter for small claims, of up to a 64th each, so that a few huge statements cannot starve the ordinary ones.
func (p *pool) grow(held *int64, bytes int64) bool {
	limit := p.limit.Load()
	if small := limit / 64; *held+bytes > small {
		limit -= limit / 4
	}
	for used := p.used.Load(); used+bytes <= limit; used = p.used.Load() {
		if p.used.CompareAndSwap(used, used+bytes) {
			*held += bytes
			return true
		}
	}
	return false
}

func (p *pool) release(held *int64) {
	if *held > 0 {
		p.used.Add(-*held)
		*held = 0
	}
}
