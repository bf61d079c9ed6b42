package priority

import (
	"context"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// job is work that runs until it is told to finish.
type job struct {
	started chan *Ticket
	finish  func()
}

func submit(t *testing.T, q *Queue, level Level) job {
	ctx, cancel := context.WithCancel(t.Context())
	started, ended := make(chan *Ticket, 1), make(chan struct{})
	go func() {
		defer close(ended)
		_ = q.Run(ctx, level, func(ticket *Ticket) error {
			started <- ticket
			<-ctx.Done()
			return nil
		})
	}()
	return job{started, func() { cancel(); <-ended }}
}

func awaitCounts(t *testing.T, q *Queue, queued, running [levels]int) {
	t.Helper()
	require.Eventually(t, func() bool {
		gotQueued, gotRunning := q.Counts()
		return gotQueued == queued && gotRunning == running
	}, 30*time.Second, time.Millisecond)
}

func TestHigherLevelsStartFirst(t *testing.T) {
	q := NewQueue(Limits{Slots: 1, Patience: time.Hour})
	critical := submit(t, q, Critical)
	<-critical.started
	low, high := submit(t, q, Low), submit(t, q, High)
	awaitCounts(t, q, [levels]int{Low: 1, High: 1}, [levels]int{Critical: 1})
	critical.finish()
	awaitCounts(t, q, [levels]int{Low: 1}, [levels]int{High: 1})
	high.finish()
	<-low.started
	<-submit(t, q, Normal).started
}

func TestLowWorkIsNotStarved(t *testing.T) {
	q := NewQueue(Limits{Patience: time.Millisecond})
	<-submit(t, q, Critical).started
	require.NoError(t, q.Run(t.Context(), Low, func(*Ticket) error { return nil }))
}

func TestQueueIsBounded(t *testing.T) {
	q := NewQueue(Limits{Slots: 1, Waiting: 1})
	<-submit(t, q, Low).started
	waiter := submit(t, q, Low)
	awaitCounts(t, q, [levels]int{Low: 1}, [levels]int{Low: 1})
	require.ErrorContains(t, q.Run(t.Context(), Low, nil), "queue is full")
	waiter.finish()
	awaitCounts(t, q, [levels]int{}, [levels]int{Low: 1})
}

type idleWorker struct {
	stopped context.Context
	stop    context.CancelFunc
}

func (w *idleWorker) Run()  { <-w.stopped.Done() }
func (w *idleWorker) Stop() { w.stop() }

func TestRandomWorkLeavesNothingBehind(t *testing.T) {
	q := NewQueue(Limits{Slots: 2, Patience: time.Millisecond})
	defer q.Employ(3, func() Worker {
		stopped, stop := context.WithCancel(context.Background())
		return &idleWorker{stopped, stop}
	})()
	var clients sync.WaitGroup
	for seed := range uint64(16) {
		random := rand.New(rand.NewPCG(seed, 0))
		clients.Go(func() {
			for range 50 {
				ctx, cancel := context.WithTimeout(t.Context(), time.Duration(random.IntN(3000))*time.Microsecond)
				q.Rest(random.IntN(4) == 0)
				_ = q.Run(ctx, Level(random.IntN(levels)), func(ticket *Ticket) error {
					if _, running := q.Counts(); running[ticket.level] > 2 {
						t.Errorf("%v are running", running)
					}
					ticket.Pause()
					return ticket.Resume(ctx)
				})
				cancel()
			}
		})
	}
	clients.Wait()
	awaitCounts(t, q, [levels]int{}, [levels]int{})
}
