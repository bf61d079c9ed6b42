package offload

import (
	"context"
	"slices"
	"sync"
	"time"

	"accelproxy/internal/replica"
)

// mostHabits bounds what is remembered. Past it everything is forgotten, and learned again.
const mostHabits = 5000

// habit is what a shape's latest execution asked of the accelerator. It is steady if the one before asked the same.
type habit struct {
	request  replica.PinRequest
	estimate time.Duration
	steady   bool
}

// habits are by shape.
type habits struct {
	mutex   sync.Mutex
	byShape map[uint64]habit
}

func (h *habits) of(shape uint64) habit {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return h.byShape[shape]
}

func (h *habits) note(shape uint64, request replica.PinRequest, estimate time.Duration) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if h.byShape == nil || len(h.byShape) >= mostHabits {
		h.byShape = map[uint64]habit{}
	}
	h.byShape[shape] = habit{request, estimate, slices.Equal(h.byShape[shape].request.Tables, request.Tables)}
}

func (h *habits) forget(shape uint64) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	delete(h.byShape, shape)
}

// pinning is a Pin that began before its query was bound.
type pinning struct {
	tables   []replica.Want
	cancel   context.CancelFunc
	done     chan struct{}
	snapshot replica.Snapshot
	err      error
}

// pinAhead lets the copy catch up while the source plans the query and names are resolved. It guesses that the
// query reads what its shape did before.
func (x *execution) pinAhead(ctx context.Context) {
	router := x.session.router
	before := router.habits.of(x.shape.Hash)
	if !before.steady {
		return
	}
	request := x.freshness(before.estimate)
	request.Tables, request.Filters = before.request.Tables, before.request.Filters
	p := &pinning{tables: request.Tables, done: make(chan struct{})}
	ctx, p.cancel = context.WithCancel(ctx)
	x.ahead = p
	go func() {
		defer close(p.done)
		p.snapshot, p.err = router.Accelerator.Pin(ctx, request)
	}()
}

// pin takes what pinAhead got, if it guessed the very tables and fingerprints.
func (x *execution) pin(ctx context.Context, request replica.PinRequest) (replica.Snapshot, error) {
	defer x.session.router.habits.note(x.shape.Hash, request, x.estimate)
	p := x.ahead
	if p == nil || !slices.Equal(p.tables, request.Tables) {
		x.dropAhead()
		return x.session.router.Accelerator.Pin(ctx, request)
	}
	x.ahead = nil
	defer p.cancel()
	defer context.AfterFunc(ctx, p.cancel)()
	<-p.done
	return p.snapshot, p.err
}

// dropAhead gives up a guess that was not taken.
func (x *execution) dropAhead() {
	p := x.ahead
	if p == nil {
		return
	}
	x.ahead = nil
	x.session.router.habits.forget(x.shape.Hash)
	p.cancel()
	if <-p.done; p.err == nil {
		p.snapshot.Close()
	}
}
