// Package monitor samples the proxy's condition at a steady pace, so that the console, the metrics and the
// health checks cost the node nothing however often they are read. It keeps a week of samples and queries in a file.
package monitor

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"accelproxy/control/history"
	"accelproxy/internal/replica"
)

const (
	period = 2 * time.Second
	// Slots is how many steps the samples have in each range.
	Slots       = 120
	keptReloads = 10
)

// Samples add up those of one step.
type Samples struct {
	// Time is how long the proxy was watched, and Up the part of that for which the copy answered.
	Time time.Duration `json:"time"`
	Up   time.Duration `json:"up"`
	// Lag is the worst.
	Lag         time.Duration `json:"lag"`
	AppliedRows int64         `json:"applied_rows"`
	history.Totals
}

// Monitor is made by New.
type Monitor struct {
	copy    replica.Controller
	history *history.History

	mu       sync.Mutex
	latest   Condition
	sampled  time.Time
	totals   history.Totals
	timeline history.Timeline[Samples]
	// reloads has each table's latest, oldest first. A list never changes once it is here.
	reloads map[uint32][]replica.Reload
	// unsaved is why the last save failed.
	unsaved error
}

// New returns a monitor that is idle until Run. It takes up what an earlier one saved in the history's folder.
func New(copy replica.Controller, h *history.History) *Monitor {
	m := &Monitor{copy: copy, history: h, latest: starting, reloads: map[uint32][]replica.Reload{}}
	m.unsaved = m.load()
	return m
}

// Run samples and saves until ctx ends.
func (m *Monitor) Run(ctx context.Context) {
	var saver sync.WaitGroup
	defer saver.Wait()
	saver.Go(func() { m.keepSaved(ctx) })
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
	c, totals := Check(ctx, m.copy, m.history), m.history.Totals()
	if ctx.Err() != nil {
		return // A shutdown is no outage.
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.sampled.IsZero() {
		for _, s := range m.timeline.At(at, Slots) {
			s.Time += at.Sub(m.sampled)
			s.Add(totals, 1)
			s.Add(m.totals, -1)
			s.addCopy(m.latest, c, at.Sub(m.sampled))
		}
	}
	m.latest, m.sampled, m.totals = c, at, totals
	if c.State != Down {
		m.noteReloads(c.Tables, at)
	}
}

// addCopy leaves out the step in which a node that was away comes back with its count of rows, or with a new one.
func (s *Samples) addCopy(before, now Condition, took time.Duration) {
	if now.State == Down {
		return
	}
	s.Up, s.Lag = s.Up+took, max(s.Lag, now.Lag)
	if before.State != Down {
		s.AppliedRows += max(0, now.AppliedRows-before.AppliedRows)
	}
}

func (m *Monitor) noteReloads(tables []replica.TableStatus, now time.Time) {
	for _, t := range tables {
		known := m.reloads[t.OID]
		if t.Reload != nil && (known == nil || t.Reload.At.After(known[len(known)-1].At)) {
			m.reloads[t.OID] = slices.Concat(known[max(0, len(known)+1-keptReloads):], []replica.Reload{*t.Reload})
		}
	}
	maps.DeleteFunc(m.reloads, func(_ uint32, known []replica.Reload) bool {
		return len(known) == 0 || now.Sub(known[len(known)-1].At) > history.Week.Length()
	})
}

// Latest is the condition at the last sample.
func (m *Monitor) Latest() Condition {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.latest
}

// Over lists the samples of a range, oldest first.
func (m *Monitor) Over(r history.Range) []history.Slot[Samples] {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.timeline.Within(r, time.Now(), Slots))
}

// Reloads lists a table's latest, oldest first, until it has had none for a week.
func (m *Monitor) Reloads(oid uint32) []replica.Reload {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.reloads[oid]
}

// Columns asks the copy about one table.
func (m *Monitor) Columns(ctx context.Context, oid uint32) ([]replica.ColumnStatus, error) {
	ctx, cancel := context.WithTimeout(ctx, period)
	defer cancel()
	return replica.Describe(ctx, m.copy, oid)
}
