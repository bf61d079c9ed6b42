package offload

import (
	"strings"

	"accelproxy/internal/wire"
)

// quickPlans is a backend on which our own statements are planned cheaply. EXPLAIN would generate JIT code, and load
// LLVM for that: 30 ms in a new backend. And a catalog lookup, which takes far longer to plan than to run, would be
// planned anew for each of its first five runs. The client's expressions see the settings as the client left them.
type quickPlans struct{ wire.Backend }

var (
	beginQuickPlans = wire.Request{Keep: true, SQL: `SELECT
  pg_catalog.set_config('accelproxy.jit', pg_catalog.current_setting('jit'), true), pg_catalog.set_config('jit', 'off', true),
  pg_catalog.set_config('accelproxy.plan_cache_mode', pg_catalog.current_setting('plan_cache_mode'), true),
  pg_catalog.set_config('plan_cache_mode', 'force_generic_plan', true)`}
	endQuickPlans = wire.Request{Keep: true, SQL: `SELECT pg_catalog.set_config('jit', pg_catalog.current_setting('accelproxy.jit'), true),
  pg_catalog.set_config('plan_cache_mode', pg_catalog.current_setting('accelproxy.plan_cache_mode'), true)`}
)

func (q quickPlans) Exec(requests ...wire.Request) ([]wire.Batch, error) {
	var sent []wire.Request
	places, within := make([]int, len(requests)), false
	for i, request := range requests {
		switch {
		case !within && (request.Keep && request.Params != nil || strings.HasPrefix(request.SQL, explainPrefix)):
			sent, within = append(sent, beginQuickPlans), true
		case within && !request.Keep:
			sent, within = append(sent, endQuickPlans), false
		}
		places[i], sent = len(sent), append(sent, request)
	}
	if within {
		sent = append(sent, endQuickPlans)
	}
	all, err := q.Backend.Exec(sent...)
	if err != nil {
		return nil, err
	}
	batches := make([]wire.Batch, len(requests))
	for i, place := range places {
		batches[i] = all[place]
	}
	return batches, nil
}
