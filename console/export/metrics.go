package export

import (
	"context"
	"errors"
	"sync"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"accelproxy/control/history"
	"accelproxy/control/monitor"
	"accelproxy/internal/replica"
	"accelproxy/priority"
)

type report func(value float64, labels ...attribute.KeyValue)

// gauges are left out while the node is down, so that its lag is never reported as zero.
var gauges = []struct {
	name, unit, help string
	read             func(monitor.Condition, report)
}{
	{"replication.lag", "s", "Age of the oldest commit not yet applied.",
		func(c monitor.Condition, put report) { put(c.Lag.Seconds()) }},
	{"replication.retained_wal", "By", "WAL that the slot holds on the source.",
		func(c monitor.Condition, put report) { put(float64(c.RetainedWAL)) }},
	{"tables", "", "Tables by state.", func(c monitor.Condition, put report) {
		for _, state := range []replica.State{replica.Loading, replica.Ready, replica.Disabled, replica.Unsupported} {
			put(float64(c.Count(state)), attribute.String("state", string(state)))
		}
	}},
	{"queries.queued", "", "Queries waiting for the accelerator.", func(c monitor.Condition, put report) { byPriority(c.Queued, put) }},
	{"queries.running", "", "Queries running on the accelerator.", func(c monitor.Condition, put report) { byPriority(c.Running, put) }},
}

func byPriority(counts [4]int, put report) {
	for level, count := range counts {
		put(float64(count), attribute.Stringer("priority", priority.Level(level)))
	}
}

func instrument(meter metric.Meter, m *monitor.Monitor, h *history.History) error {
	var failures []error
	gauge := func(name, unit, help string, read func(report)) {
		_, err := meter.Float64ObservableGauge("accelproxy."+name, metric.WithUnit(unit), metric.WithDescription(help),
			metric.WithFloat64Callback(func(_ context.Context, observer metric.Float64Observer) error {
				read(func(value float64, labels ...attribute.KeyValue) {
					observer.Observe(value, metric.WithAttributes(labels...))
				})
				return nil
			}))
		failures = append(failures, err)
	}
	for _, g := range gauges {
		gauge(g.name, g.unit, g.help, func(put report) {
			if c := m.Latest(); c.State != monitor.Down {
				g.read(c, put)
			}
		})
	}
	gauge("state", "", "1 for the accelerator's present state.", func(put report) {
		put(1, attribute.String("state", string(m.Latest().State)))
	})
	gauge("time_saved", "s", "Estimated query time saved since the proxy started.", func(put report) { put(h.Totals().Saved.Seconds()) })

	_, appliedErr := meter.Int64ObservableCounter("accelproxy.replication.applied_rows", metric.WithDescription("Row changes applied."),
		metric.WithInt64Callback(func(_ context.Context, observer metric.Int64Observer) error {
			if c := m.Latest(); c.State != monitor.Down {
				observer.Observe(c.AppliedRows)
			}
			return nil
		}))
	durations, err := meter.Float64Histogram("accelproxy.query.duration", metric.WithUnit("s"),
		metric.WithDescription("Queries considered for acceleration, by route and reason."),
		metric.WithExplicitBucketBoundaries(0.001, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 60, 300))
	// Every relayed query passes here, and building a set of labels costs more than recording with it.
	type verdict struct {
		accelerated bool
		reason      string
	}
	var mu sync.Mutex
	labels := map[verdict][]metric.RecordOption{}
	h.Observe(func(e history.Execution) {
		mu.Lock()
		options := labels[verdict{e.Accelerated, e.Reason}]
		if options == nil {
			options = append(options, metric.WithAttributes(attribute.String("route", history.Route(e.Accelerated)), attribute.String("reason", e.Reason)))
			labels[verdict{e.Accelerated, e.Reason}] = options
		}
		mu.Unlock()
		durations.Record(context.Background(), e.Elapsed.Seconds(), options...)
	})
	return errors.Join(append(failures, appliedErr, err)...)
}
