package validate

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"github.com/jackc/pgx/v5/pgconn"

	"accelproxy/control/history"
	"accelproxy/frontend"
	"accelproxy/internal/settings"
	"accelproxy/internal/sqltext"
	"accelproxy/internal/wire"
)

// queuedSamples is how many samples wait. While that many do, none is taken.
const queuedSamples = 64

// sample is one execution, with all that gives it its meaning.
type sample struct {
	query    wire.Request
	Role     string
	Mode     string
	Settings json.RawMessage
}

// sampleSQL reads the settings that a role may set, but not those that belong to a transaction or a connection.
const sampleSQL = `SELECT pg_catalog.convert_to(pg_catalog.json_build_object('Role', current_user,
  'Mode', pg_catalog.current_setting('` + settings.ModeName + `', true), 'Settings', pg_catalog.json_object_agg(name, setting))::pg_catalog.text, 'UTF8')
FROM pg_catalog.pg_settings WHERE context OPERATOR(pg_catalog.=) 'user'
  AND name OPERATOR(pg_catalog.!~) 'transaction|^(tcp_|idle_|temp_|application_name)'`

type sampler struct {
	Options
	samples chan sample
	mu      sync.Mutex
	// due has the time, in Unix nanoseconds, from which each shape is sampled again.
	due *simplelru.LRU[shapeOf, *atomic.Int64]
}

type shapeOf struct {
	shape uint64
	user  string
}

func (s *sampler) open(options Options) {
	s.Options, s.samples = options, make(chan sample, queuedSamples)
	s.due, _ = simplelru.NewLRU[shapeOf, *atomic.Int64](history.MaxShapes, nil) // fails only for a size below 1
}

func (s *sampler) dueAt(key shapeOf) *atomic.Int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	due, known := s.due.Get(key)
	if !known {
		due = new(atomic.Int64)
		s.due.Add(key, due)
	}
	return due
}

// Sampled returns the offload router, from whose queries shadow mode takes its samples if it is on.
func (s *Service) Sampled() frontend.Router {
	if s.ShadowSource == "" {
		return s.Offload
	}
	return sampledRouter{s.Offload, &s.sampler}
}

type sampledRouter struct {
	inner   frontend.Router
	sampler *sampler
}

func (r sampledRouter) Open(client frontend.Client) frontend.Session {
	return sampledSession{r.inner.Open(client), r.sampler, client.User}
}

type sampledSession struct {
	frontend.Session
	sampler *sampler
	user    string
}

func (s sampledSession) Inspect(sql []byte) frontend.Statement {
	inner := s.Session.Inspect(sql)
	word, _ := sqltext.FirstKeyword(sql)
	if inner == nil || !sqltext.Is(word, "select") && !sqltext.Is(word, "with") && !sqltext.Is(word, "table") {
		return inner
	}
	q := &sampledQuery{Statement: inner, sampler: s.sampler, sql: string(sql), due: s.sampler.dueAt(shapeOf{sqltext.Shape(sql), s.user})}
	if _, plans := inner.(frontend.Planner); plans {
		return sampledPlanner{q}
	}
	return q
}

// sampledPlanner keeps a frontend.Planner one, which saves it a round trip.
type sampledPlanner struct{ *sampledQuery }

func (sampledPlanner) Plans() {}

type sampledQuery struct {
	frontend.Statement
	sampler *sampler
	sql     string
	due     *atomic.Int64
	// wanted is what the inner statement said to Intercept, and chosen what the sampler did.
	wanted, chosen bool
	taken          *sample
}

func (q *sampledQuery) Intercept() bool {
	q.wanted, q.taken = q.Statement.Intercept(), nil
	due, now := q.due.Load(), time.Now()
	q.chosen = now.UnixNano() >= due && len(q.sampler.samples) < queuedSamples &&
		q.due.CompareAndSwap(due, now.Add(q.sampler.ShadowInterval).UnixNano())
	return q.wanted || q.chosen
}

func (q *sampledQuery) Declined(why string) error {
	if !q.wanted {
		return nil
	}
	return q.Statement.Declined(why)
}

func (q *sampledQuery) Run(ctx context.Context, backend wire.Backend, call wire.Call) (result frontend.Result, err error) {
	result = frontend.UseSource
	if q.wanted {
		result, err = q.Statement.Run(ctx, backend, call)
	}
	if q.chosen && result.UsesSource() && err == nil {
		q.taken = take(backend, q.sql, call.Params)
	}
	return result, err
}

// take returns nil unless the session is in mode none. The client's query goes on whatever happens here.
func take(backend wire.Backend, sql string, params []wire.Param) *sample {
	batches, err := backend.Exec(wire.Request{SQL: sampleSQL, Formats: []int16{1}})
	if err != nil || backend.Parameter("client_encoding") != "UTF8" {
		return nil
	}
	taken := &sample{query: wire.Request{SQL: sql, Params: slices.Clone(params)}}
	for i, p := range params {
		taken.query.Params[i].Value = slices.Clone(p.Value)
	}
	chosen := settings.Default()
	for row := range batches[0].All() {
		if json.Unmarshal(row[0], taken) == nil && chosen.Set(settings.ModeName, taken.Mode) == nil && chosen.Mode == settings.None {
			return taken
		}
	}
	return nil
}

// RelayFailed implements frontend.Failer. What fails is not compared.
func (q *sampledQuery) RelayFailed(elapsed time.Duration, err *pgconn.PgError) {
	if inner, listens := q.Statement.(frontend.Failer); listens {
		inner.RelayFailed(elapsed, err)
	}
	q.taken = nil
}

func (q *sampledQuery) Relayed(elapsed time.Duration) {
	q.Statement.Relayed(elapsed)
	if q.taken != nil && elapsed >= q.sampler.ShadowMinTime {
		select {
		case q.sampler.samples <- *q.taken:
		default:
		}
	}
	q.taken = nil
}
