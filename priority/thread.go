package priority

import (
	"math"
	"runtime"
)

const (
	// outrankedShare is the processor time that outranked work keeps, against 1 for the work that outranks it.
	outrankedShare = 1.0 / 32
	// stepRatio is how much less time a thread gets for each step of niceness.
	stepRatio = 1.25
)

// demotion is the niceness at which this many pieces of work together get outrankedShare.
func demotion(pieces int) int {
	return int(math.Round(math.Log(float64(max(pieces, 1))/outrankedShare) / math.Log(stepRatio)))
}

// thread is a thread of the operating system. The queue's mutex guards it.
type thread struct {
	id    int
	steps int
}

// onThread runs work on a thread that show makes known to the queue and hide withdraws. Both run on the caller's
// goroutine, so that a demoted thread does not hold the queue's mutex.
func onThread(show func(*thread), work, hide func()) {
	started, finished, hidden := make(chan *thread, 1), make(chan struct{}), make(chan struct{})
	go func() {
		runtime.LockOSThread()
		th := &thread{id: threadID()}
		started <- th
		work()
		close(finished)
		// Only a privileged process can undo a demotion, so a demoted thread stays locked, and ends here.
		if <-hidden; th.steps == 0 {
			runtime.UnlockOSThread()
		}
	}()
	show(<-started)
	<-finished
	hide()
	close(hidden)
}

func (th *thread) demote(steps int) {
	if th != nil && steps > th.steps {
		lower(th.id, steps-th.steps)
		th.steps = steps
	}
}
