package link

import (
	"context"
	"fmt"
	"sync"
	"time"
)

// stallAfter is how long a ping may go unanswered before queries stop waiting for the node. It is given up only later.
const stallAfter = time.Second

var errStalled = fmt.Errorf("%w for %s", ErrSilent, stallAfter)

// stall ends the waits on a node for as long as a ping is overdue.
type stall struct {
	mutex sync.Mutex
	// pings goes up when one is sent and when it is answered, which tells a late timer that its ping is over.
	pings   int
	overdue bool
	waits   map[*context.CancelCauseFunc]struct{}
}

// expect starts the clock on a ping.
func (s *stall) expect() (answered func()) {
	ping := s.step()
	timer := time.AfterFunc(stallAfter, func() {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		if s.pings == ping {
			s.overdue = true
			for cancel := range s.waits {
				(*cancel)(errStalled)
			}
		}
	})
	return func() {
		timer.Stop()
		s.step()
	}
}

func (s *stall) step() int {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.pings, s.overdue = s.pings+1, false
	return s.pings
}

// bound returns a context that a stall ends.
func (s *stall) bound(ctx context.Context) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.overdue {
		cancel(errStalled)
	}
	if s.waits == nil {
		s.waits = map[*context.CancelCauseFunc]struct{}{}
	}
	s.waits[&cancel] = struct{}{}
	return ctx, func() {
		cancel(nil)
		s.mutex.Lock()
		defer s.mutex.Unlock()
		delete(s.waits, &cancel)
	}
}
