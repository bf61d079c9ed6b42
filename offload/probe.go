package offload

import (
	"context"
	"strconv"
	"strings"
	"time"

	"accelproxy/control/history"
	"accelproxy/eligibility"
	"accelproxy/eligibility/catalog"
	"accelproxy/internal/replica"
	"accelproxy/internal/settings"
	"accelproxy/internal/wire"
)

// backendState is what a probe finds as a query begins.
type backendState struct {
	raw settings.Raw
	// snapshot is pg_current_snapshot(). Every transaction below horizon had ended, and none from next on.
	snapshot      string
	horizon, next uint64
	// fence is past every commit that came before the query.
	fence   uint64
	timeout time.Duration
	// zoneKey names the settings on which time zone conversions depend.
	zoneKey string
	// floatDigits is extra_float_digits, which the server does not report as it changes.
	floatDigits string
	// own is the id of a transaction that has written.
	own     string
	written bool
	// server is the value of replica.ServerSQL.
	server string
	// repeatable is set when all of the transaction's queries share the snapshot.
	repeatable, serializable bool
	// obstacle is why nothing can be accelerated now.
	obstacle *eligibility.Refusal
}

// requirements are the settings under which a query means what the binder takes it to mean, and values come
// back as they were sent.
var requirements = []struct{ name, value string }{
	{"client_encoding", "UTF8"}, {"server_encoding", "UTF8"},
	{"standard_conforming_strings", "on"}, {"transform_null_equals", "off"}, {"array_nulls", "on"},
}

// momentSQL gives the transactions that have ended, and a fence that is past their commits.
const momentSQL = "SELECT pg_catalog.pg_current_snapshot(), " +
	"CASE WHEN NOT pg_catalog.pg_is_in_recovery() THEN pg_catalog.pg_wal_lsn_diff(pg_catalog.pg_current_wal_insert_lsn(), '0/0') END"

var probeRequest = func() wire.Request {
	names := append([]string{"statement_timeout", "timezone_abbreviations", "extra_float_digits"}, settings.Names[:]...)
	names = append(names, isolationSettings...)
	for _, r := range requirements {
		names = append(names, r.name)
	}
	return wire.Request{SQL: momentSQL + ", pg_catalog.pg_current_xact_id_if_assigned(), " + replica.ServerSQL + ", " + currentSettings(names), Keep: true}
}()

func currentSettings(names []string) string {
	return "pg_catalog.current_setting('" + strings.Join(names, "', true), pg_catalog.current_setting('") + "', true)"
}

// probe reads the backend's state, and if asked has the backend plan the query, which checks privileges and takes
// locks. What binding and compiling are likely to ask travels with it.
func (x *execution) probe(ctx context.Context, plan bool) error {
	defer x.stage(ctx, history.Probe)()
	router, memo := x.session.router, x.source.memo
	requests := []wire.Request{probeRequest}
	if plan {
		requests = append(requests, explainRequest(x.sql, x.call.Params))
	}
	switch kept := router.trees.Peek(x.key); {
	case !x.shape.Promising() && testsBenefit(x.session.settings):
	case kept == nil:
		memo.Soon(catalog.Opening)
	default:
		memo.Soon(kept.Check()...)
		for _, request := range kept.Evaluated {
			request.Params = x.call.Params
			memo.Soon(request)
		}
	}
	batches, err := memo.Exec(requests...)
	if err != nil {
		router.trees.Forget(x.key)
		return err
	}
	if x.call.Described != nil {
		x.call.Fields = x.call.Described()
	}
	x.state = readProbe(batches[0], x.source)
	x.source.zoneKey, x.source.floatDigits = x.state.zoneKey, x.state.floatDigits
	router.horizon.Store(x.state.horizon)
	if plan {
		x.sourcePlan = newSourcePlan(firstRow(batches[1])[0])
	}
	err = x.session.adopt(x.state.raw)
	x.session.stale = x.session.stale || x.shape.SetsConfig
	return err
}

func readProbe(batch wire.Batch, backend wire.Backend) (p backendState) {
	row := firstRow(batch)
	next := func() (text string) {
		text, row = row[0], row[1:]
		return text
	}
	p.snapshot = next()
	bounds := strings.Split(p.snapshot, ":")
	p.horizon, _ = strconv.ParseUint(bounds[0], 10, 64)
	p.next, _ = strconv.ParseUint(bounds[1], 10, 64)
	var err error
	if p.fence, err = strconv.ParseUint(next(), 10, 64); err != nil {
		p.obstacle = eligibility.Refuse(eligibility.NoAccelerator, "the source is a standby")
	}
	p.own, p.server = next(), next()
	p.written = p.own != ""
	p.timeout, p.zoneKey = milliseconds(next()), next()+" "+backend.Parameter("TimeZone")
	p.floatDigits = next()
	for i := range p.raw {
		p.raw[i] = next()
	}
	p.readIsolation(next(), next(), next())
	for _, r := range requirements {
		if value := next(); value != r.value {
			p.obstacle = eligibility.Refuse(eligibility.Setting, "%s is %s", r.name, value)
		}
	}
	return p
}

var timeUnits = map[string]time.Duration{"ms": time.Millisecond, "s": time.Second, "min": time.Minute, "h": time.Hour, "d": 24 * time.Hour}

// milliseconds reads a time setting as SHOW prints it.
func milliseconds(shown string) time.Duration {
	unit := strings.TrimLeft(shown, "0123456789")
	count, _ := strconv.Atoi(strings.TrimSuffix(shown, unit))
	return time.Duration(count) * timeUnits[unit]
}
