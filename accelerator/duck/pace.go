package duck

import (
	"sync"
	"time"
)

const (
	// A statement is brief if it ends within briefFor. A lull ends a rush.
	briefFor, lull = 6 * time.Millisecond, 20 * time.Millisecond
	// Each brief statement earns one credit, up to mostCredit, and any other costs rushCredit, which a rush needs.
	rushCredit, mostCredit = 32, 128
)

// pace notices a rush: a dense run of statements that are nearly all brief.
type pace struct {
	mutex sync.Mutex
	tell  func(rush bool)
	rush  bool
	// long counts the statements that are running and are not brief.
	credit, long int
	latest       time.Time
}

// OnRush has tell called when brief statements come thick and fast, and again as soon as one proves long. Waking a
// Worker for a brief statement takes longer than the Worker saves. Call it before the first Connect.
func (db *DB) OnRush(tell func(rush bool)) { db.pace = &pace{tell: tell} }

// begin follows one statement.
func (p *pace) begin() (end func()) {
	if p == nil {
		return func() {}
	}
	p.change(func() {
		if time.Since(p.latest) > lull {
			p.credit = 0
		}
	})
	overrun := time.AfterFunc(briefFor, func() {
		p.change(func() { p.long, p.credit = p.long+1, max(p.credit-rushCredit, 0) })
	})
	return func() {
		p.change(func() {
			if overrun.Stop() {
				p.credit = min(p.credit+1, mostCredit)
			} else {
				p.long--
			}
		})
	}
}

func (p *pace) change(edit func()) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	edit()
	p.latest = time.Now()
	if rush := p.credit >= rushCredit && p.long == 0; rush != p.rush {
		p.rush = rush
		p.tell(rush)
	}
}
