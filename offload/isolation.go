package offload

import (
	"math/rand/v2"
	"strconv"
	"strings"

	"accelproxy/eligibility"
	"accelproxy/eligibility/catalog"
	"accelproxy/internal/replica"
	"accelproxy/internal/wire"
)

// isolationSettings are read by each probe.
var isolationSettings = []string{"transaction_isolation", "transaction_read_only", "transaction_deferrable"}

// errSerializable holds because PostgreSQL must see each read of such a transaction, to find its conflicts.
var errSerializable = eligibility.Refuse(eligibility.Transaction, "the transaction is serializable, and not READ ONLY DEFERRABLE")

// readIsolation takes the values of isolationSettings.
func (p *backendState) readIsolation(level, readOnly, deferrable string) {
	p.serializable = level == "serializable"
	p.repeatable = p.serializable || level == "repeatable read"
	if p.serializable && (readOnly != "on" || deferrable != "on" || p.written) {
		p.obstacle = errSerializable
	}
}

// trackedSQL finds a transaction that became READ ONLY only after it had read, and so did not wait for a safe snapshot.
const trackedSQL = `SELECT FROM pg_catalog.pg_lock_status()
  WHERE pid OPERATOR(pg_catalog.=) pg_catalog.pg_backend_pid() AND mode OPERATOR(pg_catalog.=) 'SIReadLock' LIMIT 1`

func (x *execution) checkSafeSnapshot() error {
	if !x.state.serializable {
		return nil
	}
	batches, err := x.source.Exec(wire.Request{SQL: trackedSQL, Keep: true})
	if err == nil && batches[0].Rows > 0 {
		return errSerializable
	}
	return err
}

// stampCatalog lets the node find out whether the query was bound from a catalog that has since changed.
func (x *execution) stampCatalog() error {
	if !x.state.repeatable {
		return nil
	}
	batches, err := x.source.memo.Exec(catalog.Stamping(x.bound.Scope))
	if err == nil {
		x.stamp = &replica.Stamp{Scope: x.bound.Scope, Value: firstRow(batches[0])[0]}
	}
	return err
}

// transaction is what the engine needs to show a snapshot of the client's; nil if any later commit will do.
func (x *execution) transaction(snapshot string) *replica.Transaction {
	if !x.state.repeatable && x.bound.Once == nil || x.engine.Capabilities().SourceSnapshot {
		return nil
	}
	// A snapshot leaves out its own transaction, and could so read the same as one taken after the commit.
	if own, err := strconv.ParseUint(x.state.own, 10, 64); err == nil && own < x.state.next {
		if !strings.HasSuffix(snapshot, ":") {
			snapshot += ","
		}
		snapshot += x.state.own
	}
	// What the node keeps for a session serves one query at a time.
	if !x.state.repeatable || x.session.pins.Load() > 0 {
		return &replica.Transaction{Snapshot: snapshot, Catalog: x.stamp}
	}
	for x.session.id == 0 {
		x.session.id = rand.Uint64()
	}
	return &replica.Transaction{Session: x.session.id, Snapshot: snapshot, Catalog: x.stamp}
}
