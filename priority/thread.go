package priority

import (
	"math"
	"runtime"
)

const (
	// outrankedShare is the processor time that outranked work keeps, against 1 for the work that outranks it.
	outrankedShare = 1.0 / 8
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

// onThread must be all that its goroutine does, and work must hide the thread from the queue before it returns.
// Only a privileged process can undo a demotion, so a demoted thread stays locked, and ends with the goroutine.
func onThread(work func(*thread)) {
	runtime.LockOSThread()
	th := &thread{id: threadID()}
	work(th)
	if th.steps == 0 {
		runtime.UnlockOSThread()
	}
}

func (th *thread) demote(steps int) {
	if th != nil && steps > th.steps {
		lower(th.id, steps-th.steps)
		th.steps = steps
	}
}
