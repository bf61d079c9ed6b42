package frontend

import (
	"context"
	"time"

	"accelproxy/frontend/upstream"
)

const cancelTimeout = 5 * time.Second

// cancel serves a CancelRequest. The source hears first, so that its signal cannot strike the statements
// with which an interrupted execution cleans up.
func (s *Server) cancel(ctx context.Context, key []byte) {
	s.mu.Lock()
	c := s.conns[string(key)]
	s.mu.Unlock()
	if c == nil {
		// The client may be another process's: one that has handed its listener over, or one behind the same load balancer.
		s.cancelBackend(key, s.source.State(ctx).Routes...)
		return
	}
	c.mu.Lock()
	running := c.intercepting
	if c.pipeline.spansSync() {
		running = nil // The backend is still at an earlier statement, whose failure does not touch the intercepted one.
	}
	if running != nil {
		running.cancelled = true
	}
	c.mu.Unlock()
	s.cancelBackend(key, c.route)
	if running != nil {
		running.cancel()
	}
}

// cancelBackend returns once the source has signalled the backend, which it shows by hanging up.
func (s *Server) cancelBackend(key []byte, routes ...upstream.Route) {
	ctx, stop := context.WithTimeout(context.Background(), cancelTimeout)
	defer stop()
	var err error
	for _, route := range routes {
		if err = sendCancel(ctx, route, key); err == nil {
			return
		}
	}
	s.config.Logger.Warn("cannot pass a cancel request to the source", "error", err)
}

func sendCancel(ctx context.Context, route upstream.Route, key []byte) error {
	side, err := route.Dial(ctx)
	if err != nil {
		return err
	}
	defer side.Close()
	if _, err = side.Conn().Write(packet(cancelRequest, key)); err == nil {
		_, _ = side.Conn().Read(make([]byte, 1))
	}
	return err
}
