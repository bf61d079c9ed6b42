// Package monitor samples the proxy's condition at a steady pace, so that the console, the metrics and the
// health checks cost the node nothing however often they are read.
package monitor

import (
	"context"
	"slices"
	"sync"
	"time"

	"accelproxy/control/history"
	"accelproxy/internal/replica"
)

const (
	period = 2 * time.Second
	kept   = int(time.Hour / period)
)

// Point is one sample. Its counters only grow, except that a restart of the node resets AppliedRows.
type Point struct {
	At          time.Time
	Down        bool
	Lag         time.Duration
	AppliedRows int64
	history.Totals
}

// Monitor holds the last hour of samples.
type Monitor struct {
	copy    replica.Controller
	history *history.History

	mu     sync.Mutex
	latest Condition
	points []Point
}

// New returns a monitor that is idle until Run.
func New(copy replica.Controller, h *history.History) *Monitor {
	return &Monitor{copy: copy, history: h, latest: Condition{State: Down, Problem: "the accelerator is starting"}}
}

// Run samples until ctx ends.
func (m *Monitor) Run(ctx context.Context) {
	ticker := time.NewTicker(period)
	defer ticker.Stop()
	for {
		m.Sample(ctx, time.Now())
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

// Sample takes one sample.
func (m *Monitor) Sample(ctx context.Context, at time.Time) {
	c := Check(ctx, m.copy, m.history)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.latest = c
	m.points = append(m.points[max(0, len(m.points)+1-kept):], Point{at, c.State == Down, c.Lag, c.AppliedRows, m.history.Totals()})
}

// Latest is the condition at the last sample.
func (m *Monitor) Latest() Condition {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.latest
}

// Points lists the samples, oldest first.
func (m *Monitor) Points() []Point {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.points)
}
