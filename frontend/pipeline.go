package frontend

import (
	"slices"
	"time"
)

// copyEnd stands in the pipeline for a CopyDone or CopyFail, which get no reply.
const copyEnd = 'c'

// keptPending is how many spent places a queue may keep: enough for an ordinary exchange to allocate nothing.
const keptPending = 64

// pending is a message that the backend has yet to answer.
type pending struct {
	// kind is the message's tag.
	kind byte
	// hidden takes the replies to a message of the proxy's own.
	hidden *exchange
	// collect keeps the rows of a hidden Execute.
	collect bool
	// A Parse, Bind or Close changes what name stands for, if it succeeds. For a Describe it is a cursor's.
	name     string
	prepared *prepared
	portal   *portal
	// statement, and then later, are those of an Execute or a Query. Any may be nil.
	statement Statement
	later     []Statement
	since     time.Duration
}

// pipeline pairs the backend's replies with the messages that caused them.
type pipeline struct {
	queue []pending
	first int
	// skipping is set while the backend discards messages, after an error and until a Sync.
	skipping bool
	// copying is set during COPY FROM STDIN, in which the backend ignores a Sync.
	copying bool
	// freed is when the latest ReadyForQuery came with other messages behind it. Other replies say nothing of
	// time: the backend holds them back until it has to send.
	freed time.Duration
	// open is set while messages of the extended protocol await a Sync.
	open bool
}

var started = time.Now()

// clock reads only the monotonic clock, at half the cost of time.Now.
func clock() time.Duration { return time.Since(started) }

func (p *pipeline) len() int { return len(p.queue) - p.first }

func (p *pipeline) atRest() bool { return p.len() == 0 && !p.open }

// spansSync reports whether the client awaits a ReadyForQuery for messages already sent on.
func (p *pipeline) spansSync() bool {
	return slices.ContainsFunc(p.queue[p.first:], func(m pending) bool { return m.hidden == nil && (m.kind == 'S' || m.kind == 'Q') })
}

// push reports whether the backend will act on the message.
func (p *pipeline) push(message pending) bool {
	switch message.kind {
	case 'S':
		if p.copying {
			return false
		}
		p.skipping, p.open = false, false
	case copyEnd:
		if wasCopying := p.copying; wasCopying || p.len() == 0 {
			p.copying = false
			return false
		}
	case 'Q', 'F':
		p.open = p.skipping
	default:
		p.open = true
	}
	if !p.skipping {
		p.queue = append(p.queue, message)
	}
	return !p.skipping
}

// head is the message being answered. With none, it is one of no kind.
func (p *pipeline) head() *pending {
	if p.len() == 0 {
		return &unprompted
	}
	return &p.queue[p.first]
}

// unprompted is never written to.
var unprompted pending

func (p *pipeline) pop() {
	if kind := p.head().kind; p.len() > 1 && (kind == 'S' || kind == 'Q') {
		p.freed = clock()
	}
	for ok := p.len() > 0; ok; ok = p.head().kind == copyEnd {
		p.queue[p.first] = pending{}
		p.first++
	}
	switch {
	case p.len() == 0 && cap(p.queue) > keptPending:
		p.queue, p.first = nil, 0
	case p.len() == 0:
		p.queue, p.first = p.queue[:0], 0
	case p.first > keptPending && p.first > p.len():
		p.queue, p.first = slices.Delete(p.queue, 0, p.first), 0
	}
	if next := p.head(); next.statement != nil {
		next.since = max(next.since, p.freed) // Time spent waiting behind other executions is not its own.
	}
}

// beginCopy forgets the Syncs that the backend will ignore while it reads the data.
func (p *pipeline) beginCopy() {
	if p.len() == 0 {
		return
	}
	from := p.first + 1
	to := from
	for to < len(p.queue) && p.queue[to].kind == 'S' {
		to++
	}
	if p.copying = to == len(p.queue); !p.copying && p.queue[to].kind == copyEnd {
		to++
	}
	p.queue = slices.Delete(p.queue, from, to)
}

// relayed reports the statement that has just ended, and moves on to the next of its Query.
func (p *pending) relayed() {
	if p.statement != nil {
		p.statement.Relayed(clock() - p.since)
		p.statement = nil
	}
	if len(p.later) > 0 {
		p.statement, p.later = p.later[0], p.later[1:]
	}
}
