package incremental

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"accelproxy/incremental/source"
	"accelproxy/internal/replica"
)

const (
	// Measuring a large table takes a core from queries for seconds. So its size stands for sizeRest times as long as
	// that took, from leastSizeRest to mostSizeRest. One call of Status spends about sizeBudget on sizes.
	sizeRest, leastSizeRest, mostSizeRest, sizeBudget = 500, 10 * time.Second, 10 * time.Minute, 50 * time.Millisecond
	// Lag under lagFloor is only the time between two looks at the source.
	lagFloor = 3 * clockEvery
)

type measured struct {
	bytes int64
	due   time.Time
}

// state is a table's state and the reason for it. The caller holds mu.
func (k *Keeper) state(t *tracked) (replica.State, string) {
	switch {
	case t.entry.Obstacle != "":
		return replica.Unsupported, k.db.Reason(t.entry)
	case t.unfit:
		return replica.Unsupported, t.trouble
	case t.disabled:
		return replica.Disabled, ""
	case t.loaded != nil:
		return replica.Ready, t.trouble
	case k.choices.Paused:
		return replica.Loading, "replication is paused"
	case !t.entry.Published:
		return replica.Loading, "waiting to be published"
	case t.job != nil && t.job.copying:
		return replica.Loading, "copying its rows"
	case t.job != nil && t.job.finishing:
		return replica.Loading, "catching up"
	}
	return replica.Loading, cmp.Or(t.trouble, "queued, or waiting for open transactions that have written it")
}

// Status implements replica.Controller.
func (k *Keeper) Status(context.Context) (replica.Status, error) {
	k.measure()
	status := replica.Status{AppliedRows: k.applier.rows.Load()}
	if k.receiver.capture != nil {
		status.RetainedWAL = k.receiver.capture.Status().RetainedWAL
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	status.Paused, status.Source = k.choices.Paused, source.Identity(cmp.Or(k.receiver.cursor.Origin, k.receiver.clock.moment.Origin))
	status.Backlog = k.receiver.backlog()
	switch problem := cmp.Or(k.receiver.problem(), k.catalog.problem); {
	case problem != nil:
		status.Problem = problem.Error()
	case k.ledger.problem != nil:
		status.Problem = fmt.Sprintf("cannot write the copy: %v", k.ledger.problem)
	case k.Follow && time.Since(k.receiver.cursor.heard) > silence:
		status.Problem = "nothing arrives on the Kafka topic: check that `accelproxy capture` is running"
	}
	if k.catalog.fingerprints == nil {
		return status, nil // The saved tables may not be all that match.
	}
	for _, t := range k.tables {
		row := k.tableStatus(t)
		status.Tables, status.Lag = append(status.Tables, row), max(status.Lag, row.Lag)
	}
	slices.SortFunc(status.Tables, replica.TableStatus.Compare)
	return status, nil
}

func (k *Keeper) tableStatus(t *tracked) replica.TableStatus {
	row := replica.TableStatus{OID: t.oid, Schema: t.entry.Names[0][0], Name: t.entry.Names[0][1], Reload: t.recentReload()}
	row.State, row.Reason = k.state(t)
	if t.loaded == nil {
		if t.job != nil {
			row.Progress = t.job.progress
		}
		return row
	}
	row.Rows, row.Bytes, row.Progress = t.loaded.Rows, t.size.bytes, 1
	if part, ok := t.oldest(); ok {
		row.Lag = max(0, time.Since(time.UnixMicro(part.Micros).Add(k.receiver.clock.skew)))
	} else if since := k.receiver.currentAsOf(); !since.IsZero() && time.Since(since) > lagFloor {
		row.Lag = time.Since(since)
	}
	return row
}

// measure refreshes the sizes that are longest due.
func (k *Keeper) measure() {
	type stale struct {
		t    *tracked
		name string
		due  time.Time
	}
	var tables []stale
	k.mu.Lock()
	for _, t := range k.tables {
		// Measuring would slow the loads, whose progress is watched closely.
		if t.loaded != nil && time.Now().After(t.size.due) && k.loader.running == 0 {
			tables = append(tables, stale{t, t.loaded.Table.Name, t.size.due})
		}
	}
	k.mu.Unlock()
	slices.SortFunc(tables, func(a, b stale) int { return a.due.Compare(b.due) })
	start := time.Now()
	for _, s := range tables {
		if time.Since(start) > sizeBudget {
			return
		}
		began := time.Now()
		bytes, _ := k.store.Size(s.name) // The table may have been dropped since.
		k.mu.Lock()
		s.t.size = measured{bytes, began.Add(min(max(sizeRest*time.Since(began), leastSizeRest), mostSizeRest))}
		k.mu.Unlock()
	}
}
