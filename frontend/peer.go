package frontend

import (
	"accelproxy/frontend/link"
	"accelproxy/internal/budget"
)

const (
	// maxGathered is the longest message that is gathered and read. A longer one goes to the source as it arrives.
	maxGathered = 8 << 20
	// gatheredCopies is how many of a gathered message there may be at once.
	gatheredCopies = 4
)

// peer is one side of a connection.
type peer struct {
	*link.Link
	// rest counts the bytes still to come of a message that is passed on in pieces.
	rest int
	// memory stands for the long message that is being gathered.
	memory    budget.Memory
	gathering bool
}

// gathers reports whether a long message can be kept until it is whole.
func (p *peer) gathers(size int) bool {
	p.gathering = p.gathering || size <= maxGathered && p.memory.Grow(gatheredCopies*size)
	return p.gathering
}

// consume drops what has been dealt with.
func (p *peer) consume(size int) {
	p.In.Discard(size)
	p.memory.Release()
	p.gathering = false
}
