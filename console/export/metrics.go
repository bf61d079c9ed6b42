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

func labelled(database string, labels ...attribute.KeyValue) metric.MeasurementOption {
	if database != "" {
		labels = append(labels, attribute.String("database", database))
	}
	return metric.WithAttributes(labels...)
}

func (e *Exporter) instrument(databases func() []Database) error {
	var failures []error
	meter := e.meters.Meter("accelproxy")
	each := func(read func(Database, report)) metric.Float64Callback {
		return func(_ context.Context, observer metric.Float64Observer) error {
			for _, db := range databases() {
				read(db, func(value float64, labels ...attribute.KeyValue) {
					observer.Observe(value, labelled(db.Name, labels...))
				})
			}
			return nil
		}
	}
	whileUp := func(read func(monitor.Condition, report)) metric.Float64Callback {
		return each(func(db Database, put report) {
			if c := db.Monitor.Latest(); c.State != monitor.Down {
				read(c, put)
			}
		})
	}
	gauge := func(name, unit, help string, read metric.Float64Callback) {
		_, err := meter.Float64ObservableGauge("accelproxy."+name, metric.WithUnit(unit), metric.WithDescription(help), metric.WithFloat64Callback(read))
		failures = append(failures, err)
	}
	for _, g := range gauges {
		gauge(g.name, g.unit, g.help, whileUp(g.read))
	}
	gauge("state", "", "1 for the accelerator's present state.", each(func(db Database, put report) {
		put(1, attribute.String("state", string(db.Monitor.Latest().State)))
	}))
	gauge("time_saved", "s", "Estimated query time saved since the proxy started.", each(func(db Database, put report) {
		put(db.History.Totals().Saved.Seconds())
	}))
	_, err := meter.Float64ObservableCounter("accelproxy.replication.applied_rows", metric.WithDescription("Row changes applied."),
		metric.WithFloat64Callback(whileUp(func(c monitor.Condition, put report) { put(float64(c.AppliedRows)) })))
	failures = append(failures, err)
	e.durations, err = meter.Float64Histogram("accelproxy.query.duration", metric.WithUnit("s"),
		metric.WithDescription("Queries considered for acceleration, by route and reason."),
		metric.WithExplicitBucketBoundaries(0.001, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 60, 300))
	return errors.Join(append(failures, err)...)
}

// Count times the queries of one database from now on. name is asked for each, and must be quick.
func (e *Exporter) Count(h *history.History, name func() string) {
	// Every relayed query passes here, and building a set of labels costs more than recording with it.
	type series struct {
		accelerated      bool
		reason, database string
	}
	var mu sync.Mutex
	labels := map[series][]metric.RecordOption{}
	h.Observe(func(run history.Execution) {
		s := series{run.Accelerated, run.Reason, name()}
		mu.Lock()
		options := labels[s]
		if options == nil {
			options = append(options, labelled(s.database, attribute.String("route", history.Route(s.accelerated)), attribute.String("reason", s.reason)))
			labels[s] = options
		}
		mu.Unlock()
		e.durations.Record(context.Background(), run.Elapsed.Seconds(), options...)
	})
}
