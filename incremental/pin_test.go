package incremental_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"accelproxy/incremental/table"
	"accelproxy/internal/replica"
	"accelproxy/internal/testkit/pgtest"
)

func TestBounds(t *testing.T) {
	t.Parallel()
	r := newRig(t, pgtest.New(t), `CREATE TABLE t (id int PRIMARY KEY, d numeric(20, 2), n numeric, f float4, day date, r regclass);
		INSERT INTO t VALUES (1, -12345.6, 0.125, 1, '2024-01-01')`)
	require.Equal(t, map[int16]replica.Column{1: {Digits: 1}, 2: {Digits: 5, Scale: 2}, 3: {Scale: 3}, 4: {}, 5: {}}, r.start().same("t").Columns)
	r.exec("INSERT INTO t VALUES (2, 1000000, -10.5, 'Infinity', '-infinity'), (3, 'NaN', 'NaN', 0, NULL)")
	require.Equal(t, map[int16]replica.Column{1: {Digits: 1}, 2: {Unfit: true, Digits: 7, Scale: 2},
		3: {Special: true, Digits: 2, Scale: 3}, 4: {Special: true}, 5: {Special: true}}, r.fresh("t").Columns)
}

func TestFingerprintIgnoresSettingsAndUpkeep(t *testing.T) {
	t.Parallel()
	r := newRig(t, pgtest.New(t), oneTable, "CREATE TYPE e AS ENUM ('a'); ALTER TABLE t ADD e e, ADD es e[]")
	before := r.probe("t").Tables
	r.exec("VACUUM (FREEZE, ANALYZE) t", "GRANT SELECT ON t TO PUBLIC", "CREATE INDEX ON t (v)", "CREATE TEMP TABLE scratch (v int)",
		"SET ROLE pg_signal_backend; SET search_path = ''; SET timezone = 'Asia/Kolkata'; SET datestyle = German; SET extra_float_digits = -5")
	require.Equal(t, before, r.probe("public.t").Tables)
}

func TestOldDataOnRequest(t *testing.T) {
	t.Parallel()
	r := newRig(t, pgtest.New(t), oneTable)
	r.start().same("t")
	require.Positive(t, r.table("t").Bytes)
	r.control(replica.PauseReplication)
	r.exec(change)
	require.Equal(t, replica.Behind, r.refusal("t"))
	request := r.probe("t")
	request.MaxAge = time.Hour
	v, err := r.pin(request)
	require.NoError(t, err)
	require.EqualValues(t, 100, v.Tables[request.Tables[0].OID].Rows)
	v.close()
	request.MaxAge = time.Microsecond
	_, err = r.pin(request)
	require.ErrorContains(t, err, "paused")
	require.Positive(t, r.status().Lag)
	r.control(replica.ResumeReplication)
	r.fresh("t")
}

func TestTheFirstReadAfterARestartWaitsForTheLog(t *testing.T) {
	t.Parallel()
	r := newRig(t, pgtest.New(t), oneTable)
	r.start().same("t")
	for range 3 {
		r.stop()
		r.eventually("the slot is free", func() bool { return r.holds("NOT bool_or(active)" + ourSlot) })
		r.exec(change)
		r.start().fresh("t")
	}
}

func TestChoicesSurviveARestart(t *testing.T) {
	t.Parallel()
	r := newRig(t, pgtest.New(t), oneTable, `CREATE TABLE u (id int PRIMARY KEY); CREATE TABLE "U" (id int PRIMARY KEY)`)
	before := r.start().same("t", "u", `"U"`)
	require.Equal(t, []string{"public.U"}, r.control(replica.RemoveTables, `public."U"`))
	require.Equal(t, []string{"public.u"}, r.control(replica.DisableTables, "public.u*"))
	r.control(replica.ReloadTables, "*.t")
	require.NotEqual(t, before.Name, r.same("t").Name)
	_, err := r.keeper.Control(t.Context(), replica.Command{Action: replica.AddTables, Patterns: []string{"t"}})
	require.ErrorContains(t, err, "schema.table")
	r.stop()
	r.start().same("t")
	require.Equal(t, replica.SwitchedOff, r.refusal("u"))
	require.Equal(t, replica.NotAccelerated, r.refusal(`"U"`))
	r.eventually("U is unpublished", func() bool { return r.holds("count(*) = 2 FROM pg_publication_rel") })
	r.control(replica.EnableTables, "*.*")
	r.same("u")
}

// gated holds back each transaction of a store until its gate is open.
type gated struct {
	table.Store
	gate *sync.RWMutex
}

func (g gated) Begin(ctx context.Context) (table.Tx, error) {
	g.gate.RLock()
	defer g.gate.RUnlock()
	return g.Store.Begin(ctx)
}

func TestAnImpatientQueryDoesNotWaitForALargeApply(t *testing.T) {
	r := newRig(t, pgtest.New(t), "CREATE TABLE t (id int PRIMARY KEY, s text)", "CREATE TABLE other (id int PRIMARY KEY)")
	var gate sync.RWMutex
	r.wrap = func(s table.Store) table.Store { return gated{s, &gate} }
	r.start().same("t", "other")
	gate.Lock()
	open := sync.OnceFunc(gate.Unlock)
	defer open()
	r.exec("INSERT INTO t SELECT n, repeat('x', 1000) FROM generate_series(1, 20000) n")
	r.fresh("other") // The changes have arrived.
	request := r.probe("t")
	request.Wait, request.Impatient = 100*time.Millisecond, true
	_, err := r.pin(request)
	require.ErrorContains(t, err, "too large a share")
	open()
	r.fresh("t")
}
