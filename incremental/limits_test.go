package incremental_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"accelproxy/incremental/table"
	"accelproxy/internal/replica"
	"accelproxy/internal/testkit/pgtest"
)

// hooked is a store that calls before ahead of each insert.
type hooked struct {
	table.Store
	before func(table.Table)
}

type hookedTx struct {
	table.Tx
	before func(table.Table)
}

func (r *rig) beforeInsert(before func(table.Table)) {
	r.wrap = func(s table.Store) table.Store { return hooked{s, before} }
}

func (h hooked) Begin(ctx context.Context) (table.Tx, error) {
	tx, err := h.Store.Begin(ctx)
	return hookedTx{tx, h.before}, err
}

func (x hookedTx) Insert(t table.Table, format table.Format, bounds []replica.Column, fill func(func(table.Row) error) error) error {
	x.before(t)
	return x.Tx.Insert(t, format, bounds, fill)
}

func TestPanicCostsOneTable(t *testing.T) {
	t.Parallel()
	r := newRig(t, pgtest.New(t), oneTable, "CREATE TABLE odd (id int PRIMARY KEY, v int, home int8 GENERATED ALWAYS AS (tableoid::int8) STORED)",
		"CREATE TABLE faulty (id int PRIMARY KEY)")
	var armed atomic.Bool
	r.beforeInsert(func(t table.Table) {
		if armed.Load() && len(t.Columns) == 1 {
			panic("a fault")
		}
	})
	before := r.start().same("t", "odd", "faulty")
	armed.Store(true)
	for _, trigger := range []func(){
		func() { r.exec("INSERT INTO faulty VALUES (1)") },
		func() { r.control(replica.ReloadTables, "*.faulty") },
	} {
		trigger()
		r.eventually("it is retired", func() bool { return r.table("faulty").State == replica.Unsupported })
		require.Contains(t, r.table("faulty").Reason, "internal error")
		r.exec(change, "INSERT INTO odd SELECT count(*) FROM odd")
		require.Equal(t, before.Name, r.fresh("t", "odd").Name)
	}
	armed.Store(false)
	r.control(replica.ReloadTables, "*.faulty")
	r.same("faulty")
}

func TestWaitBoundsTheApply(t *testing.T) {
	t.Parallel()
	r := newRig(t, pgtest.New(t), oneTable)
	var stuck atomic.Bool
	ctx, proceed := context.WithCancel(t.Context())
	defer proceed()
	r.beforeInsert(func(table.Table) {
		if stuck.Load() {
			<-ctx.Done()
		}
	})
	r.config.Memory = 64 << 20
	r.start().same("t")
	stuck.Store(true)
	r.exec("INSERT INTO t (v) SELECT generate_series(1, 50000)")
	for range 2 { // The first starts the apply, and the second finds the table locked.
		require.Equal(t, replica.Behind, r.refusal("t"))
	}
	r.eventually("a backlog", func() bool { return r.status().Backlog > time.Second })
	proceed()
	r.fresh("t")
}

func TestHugeRowCostsOneTable(t *testing.T) {
	overBothLogs(t, pgtest.New, func(r *rig) {
		r.exec(oneTable, "CREATE TABLE docs (id int PRIMARY KEY, body text); INSERT INTO docs VALUES (1, repeat('x', 3000000))")
		r.config.Memory = 128 << 20
		before := r.start().same("t", "docs")
		r.exec("INSERT INTO docs VALUES (2, repeat('x', 5000000)); " + change)
		require.Equal(r, before.Name, r.fresh("t").Name)
		require.NotEmpty(r, r.refusal("docs"))
		r.eventually("the reason", func() bool { return strings.Contains(r.table("docs").Reason, "larger than 4.0 MiB") })
		r.exec("DELETE FROM docs WHERE id = 2")
		r.same("docs")
	})
}

func TestManyCommitsWhilePaused(t *testing.T) {
	overBothLogs(t, pgtest.New, func(r *rig) {
		r.exec(oneTable)
		before := r.start().same("t")
		r.control(replica.PauseReplication)
		r.exec(`DO $$ BEGIN FOR i IN 1..3000 LOOP UPDATE t SET v = i WHERE id = i % 100; COMMIT; END LOOP; END $$`)
		require.Equal(r, replica.Behind, r.refusal("t"))
		r.eventually("the clock has ticked", func() bool { return r.status().Lag > time.Second })
		r.control(replica.ResumeReplication)
		require.Equal(r, before.Name, r.fresh("t").Name)
	})
}

// Over TLS each message is a record of its own, which must not become a message on the topic.
func TestBacklogTravelsInFewRecords(t *testing.T) {
	r, _ := kafkaRig(t)
	r.config.Source += "?sslmode=require"
	r.start().same("t")
	r.stopAndRelease()
	before := len(r.messages())
	r.exec(`DO $$ BEGIN FOR i IN 1..3000 LOOP UPDATE t SET v = i WHERE id = i % 100; COMMIT; END LOOP; END $$`)
	r.start().same("t")
	require.Less(t, len(r.messages())-before, 500)
}
