package accelerator

import (
	"context"
	"time"

	"accelproxy/internal/replica"
)

const (
	stillStarting = "the node is starting"
	// statusWait spares most callers a status without tables.
	statusWait = time.Second
)

// starting is an Engine that may not be open yet.
type starting struct {
	ready  chan struct{}
	engine *Engine
}

func (s *starting) readyWithin(ctx context.Context, wait time.Duration) bool {
	select {
	case <-s.ready:
		return true
	default:
	}
	select {
	case <-s.ready:
		return true
	case <-ctx.Done():
	case <-time.After(wait):
	}
	return false
}

func (s *starting) Pin(ctx context.Context, request replica.PinRequest) (replica.Snapshot, error) {
	if !s.readyWithin(ctx, request.Wait) {
		return nil, &replica.Refusal{Cause: replica.Behind, Detail: stillStarting}
	}
	return s.engine.Pin(ctx, request)
}

func (s *starting) Status(ctx context.Context) (replica.Status, error) {
	if !s.readyWithin(ctx, statusWait) {
		return replica.Status{Problem: stillStarting}, nil
	}
	return s.engine.Status(ctx)
}

func (s *starting) Control(ctx context.Context, command replica.Command) ([]string, error) {
	select {
	case <-s.ready:
		return s.engine.Control(ctx, command)
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (s *starting) Ping(ctx context.Context) (int, error) {
	if !s.readyWithin(ctx, 0) {
		return 0, nil
	}
	return s.engine.Ping(ctx)
}
