package priority

import (
	"errors"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func niceness(t *testing.T, id int) int {
	inverted, err := syscall.Getpriority(syscall.PRIO_PROCESS, id)
	require.NoError(t, err)
	return 20 - inverted
}

func TestOutrankedThreadsAreDemoted(t *testing.T) {
	q, base := NewQueue(Limits{}), niceness(t, 0)
	start := func(level Level) (th *thread) {
		ticket := <-submit(t, q, level).started
		for th == nil {
			q.mutex.Lock()
			th = ticket.thread
			q.mutex.Unlock()
		}
		return th
	}
	low := start(Low)
	require.Equal(t, base, niceness(t, low.id))
	critical, late := start(Critical), start(High)
	require.Greater(t, niceness(t, low.id), base)
	require.Greater(t, niceness(t, late.id), base)
	require.Equal(t, base, niceness(t, critical.id))
}

func TestLoadsYieldOnlyToHigherLevels(t *testing.T) {
	q, base := NewQueue(Limits{}), niceness(t, 0)
	var seen []bool
	require.NoError(t, q.RunBeside(Normal, func() (err error) {
		for _, level := range []Level{Low, Normal} {
			err = errors.Join(err, q.Run(t.Context(), level, func(*Ticket) error { return nil }))
			seen = append(seen, niceness(t, 0) > base)
		}
		for niceness(t, 0) == base {
			err = errors.Join(err, q.Run(t.Context(), High, func(*Ticket) error { return nil }))
		}
		return err
	}))
	require.Equal(t, []bool{false, false}, seen)
}

// spinningWorker is always in a task.
type spinningWorker struct {
	started chan<- int
	ending  *atomic.Bool
}

func (w *spinningWorker) Stop() {}

func (w *spinningWorker) Run() {
	w.started <- threadID()
	for !w.ending.Load() {
		_, _, _ = syscall.Syscall(syscall.SYS_SCHED_YIELD, 0, 0, 0)
	}
}

func TestBusyWorkersAreDemotedAndReplaced(t *testing.T) {
	q, base, started := NewQueue(Limits{}), niceness(t, 0), make(chan int, 1024)
	var ending atomic.Bool
	defer q.Employ(2, func() Worker { return &spinningWorker{started: started, ending: &ending} })()
	defer ending.Store(true)
	first := <-started
	<-submit(t, q, Low).started
	// Go's scheduler parks even this worker now and then.
	for niceness(t, first) == base {
		require.NoError(t, q.Run(t.Context(), Critical, func(*Ticket) error { return nil }))
	}
	// The workers that were hired in earlier rounds may have been demoted with it.
	require.Eventually(t, func() bool { return len(started) > 0 && niceness(t, <-started) == base }, 10*time.Second, time.Millisecond)
}
