package accelerator

import (
	"context"
	"errors"
	"math"
	"sync"
	"time"

	"accelproxy/internal/replica"
)

const (
	stillStarting = "the node is starting"
	// statusWait spares most callers a status without tables.
	statusWait = time.Second
)

// replicated is one database's Engine, which may not be open yet, and can be closed while others go on.
type replicated struct {
	// settled is closed once engine or problem is set.
	settled chan struct{}
	engine  *Engine
	problem string
	stop    func()

	// life ends the calls that are under way, which calls counts.
	life  context.Context
	end   context.CancelFunc
	calls sync.RWMutex
}

func newReplicated() *replicated {
	r := &replicated{settled: make(chan struct{})}
	r.life, r.end = context.WithCancel(context.Background())
	return r
}

// unavailable is a database that has no Engine, for a reason.
func unavailable(problem string) *replicated {
	r := newReplicated()
	r.problem = problem
	close(r.settled)
	return r
}

// close leaves open snapshots to end by themselves.
func (r *replicated) close() {
	r.end()
	r.calls.Lock()
	defer r.calls.Unlock()
	if r.engine != nil {
		r.engine.Close()
		r.stop()
	}
}

func awaited(ctx context.Context, ready <-chan struct{}, wait time.Duration) bool {
	select {
	case <-ready:
		return true
	default:
	}
	select {
	case <-ready:
		return true
	case <-ctx.Done():
	case <-time.After(wait):
	}
	return false
}

// call returns why there is no Engine for use, or "".
func (r *replicated) call(ctx context.Context, wait time.Duration, use func(context.Context)) (problem string) {
	if !awaited(ctx, r.settled, wait) {
		return stillStarting
	}
	r.calls.RLock()
	defer r.calls.RUnlock()
	switch {
	case r.problem != "":
		return r.problem
	case r.life.Err() != nil:
		return "the database's replication has just been stopped"
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(r.life, cancel)()
	use(ctx)
	return ""
}

// database finds its replicated at each call, because the host may not have been told of it yet.
type database struct {
	host *host
	key  string
}

func (d database) call(ctx context.Context, wait time.Duration, use func(context.Context, *Engine)) (problem string) {
	began := time.Now()
	if !awaited(ctx, d.host.told, wait) {
		return stillStarting
	}
	r := d.host.find(d.key)
	return r.call(ctx, wait-time.Since(began), func(ctx context.Context) { use(ctx, r.engine) })
}

func (d database) Pin(ctx context.Context, request replica.PinRequest) (snapshot replica.Snapshot, err error) {
	if problem := d.call(ctx, request.Wait, func(ctx context.Context, e *Engine) { snapshot, err = e.Pin(ctx, request) }); problem != "" {
		return nil, &replica.Refusal{Cause: replica.Behind, Detail: problem}
	}
	return snapshot, err
}

func (d database) Status(ctx context.Context) (status replica.Status, err error) {
	if problem := d.call(ctx, statusWait, func(ctx context.Context, e *Engine) { status, err = e.Status(ctx) }); problem != "" {
		return replica.Status{Problem: problem}, nil
	}
	return status, err
}

func (d database) Control(ctx context.Context, command replica.Command) (names []string, err error) {
	if problem := d.call(ctx, math.MaxInt64, func(ctx context.Context, e *Engine) { names, err = e.Control(ctx, command) }); problem != "" {
		return nil, errors.New(problem)
	}
	return names, err
}
