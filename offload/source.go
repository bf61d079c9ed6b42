package offload

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"accelproxy/eligibility/tree"
	"accelproxy/internal/sqltext"
	"accelproxy/internal/wire"
)

// source is the client's backend while DuckDB has the query.
type source struct {
	params      []wire.Param
	zones       zones
	zoneKey     string
	floatDigits string
	// memo serves the steps before the run. evaluated lists what compiling has asked of it.
	memo      *wire.Memo
	evaluated []wire.Request

	// shown begins each statement during the run.
	shown string

	// mutex keeps stayBusy off the backend while the query uses it.
	mutex    sync.Mutex
	backend  wire.Backend
	lastUsed time.Time
	// claims counts those who wait for the mutex, and yield ends the race that holds it.
	claims atomic.Int32
	yield  atomic.Pointer[context.CancelFunc]
}

func newSource(backend wire.Backend, params []wire.Param, zones zones) *source {
	s := &source{backend: backend, params: params, zones: zones}
	s.memo = &wire.Memo{Backend: quickPlans{s}}
	return s
}

// firstRow returns a result's first row as text. NULL is empty.
func firstRow(batch wire.Batch) (texts []string) {
	for row := range batch.All() {
		for _, value := range row {
			texts = append(texts, string(value))
		}
		break
	}
	return texts
}

func (s *source) Exec(requests ...wire.Request) ([]wire.Batch, error) {
	defer s.claim()()
	return s.backend.Exec(requests...)
}

func (s *source) exec(request wire.Request) (wire.Batch, error) {
	batches, err := s.Exec(request)
	if err != nil {
		return wire.Batch{}, err
	}
	return batches[0], nil
}

func (s *source) Evaluate(sql string, formats []int16) (wire.Batch, error) {
	s.evaluated = append(s.evaluated, wire.Request{SQL: sql, Formats: formats})
	batches, err := s.memo.Exec(wire.Request{SQL: sql, Params: s.params, Formats: formats})
	if err != nil {
		return wire.Batch{}, err
	}
	return batches[0], nil
}

func (s *source) Parameter(name string) string {
	if name == "extra_float_digits" {
		return s.floatDigits
	}
	defer s.claim()()
	return s.backend.Parameter(name)
}

// over evaluates a select list on each row of a batch, whose columns it knows as a1, a2 and so on.
func (s *source) over(selectList string, formats []int16, types []*tree.Type, columns []int, rows wire.Batch) (wire.Batch, error) {
	if len(types) == 0 {
		return s.exec(wire.Request{SQL: s.shown + "SELECT " + selectList, Params: s.params, Formats: formats})
	}
	return s.within(func(given string) string { return "SELECT " + selectList + " FROM " + given }, formats, types, columns, rows)
}

// within runs the query that it builds around such rows.
func (s *source) within(query func(given string) string, formats []int16, types []*tree.Type, columns []int, rows wire.Batch) (wire.Batch, error) {
	values := newArrays(types, columns)
	values.add(rows)
	given, secrets := values.table()
	return s.exec(wire.Request{SQL: s.shown + query(given), Params: s.params, Secrets: secrets, Formats: formats})
}

// show puts the client's SQL where pg_stat_activity has it, which is in the text of whatever the backend runs.
func (s *source) show(sql string) {
	const longest = 16 << 10
	if len(sql) > longest {
		sql = strings.ToValidUTF8(sql[:longest], "")
	}
	s.shown = sqltext.Comment(sql)
}
