package incremental_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"accelproxy/internal/replica"
	"accelproxy/internal/testkit/pgtest"
)

const propertySchema = `CREATE TYPE mood AS ENUM ('m0');
	CREATE TABLE keyed (id int PRIMARY KEY, v int, big text, m mood DEFAULT 'm0', g int GENERATED ALWAYS AS (v + length(big)) STORED);
	ALTER TABLE keyed ALTER big SET STORAGE EXTERNAL;
	CREATE TABLE keyless (id int, v int, big text);
	ALTER TABLE keyless REPLICA IDENTITY FULL;
	CREATE TABLE debits (id int PRIMARY KEY, v int);
	INSERT INTO debits SELECT i, 0 FROM generate_series(0, 49) i;
	CREATE TABLE credits (v int);
	ALTER TABLE credits REPLICA IDENTITY FULL`

// In a statement, @ is a table, each # a number, and each ? a name for an extra column. Many fail, which is part of the mix.
var (
	writes = []string{
		"INSERT INTO @ (id, v) SELECT i, # % 3 FROM generate_series(#, #) i ON CONFLICT DO NOTHING",
		"INSERT INTO @ (id, v, big) VALUES (#, #, repeat('#', 4000))",
		"UPDATE @ SET v = # WHERE id % 5 = # % 5", "UPDATE @ SET id = # WHERE id = #", "UPDATE @ SET id = id + 1000 WHERE id < #",
		"UPDATE @ SET big = repeat('#', # * 99) WHERE id = #", "UPDATE @ SET ? = '#' WHERE id > #", "UPDATE @ SET ? = '#'",
		"DELETE FROM @ WHERE id % 7 = # % 7", "DELETE FROM @ WHERE ctid = (SELECT min(ctid) FROM @)",
		"UPDATE keyed SET m = (enum_range(NULL::mood))[1 + # % 3] WHERE id % 4 = # % 4",
		"SAVEPOINT s; DELETE FROM @; ROLLBACK TO s", "SET LOCAL synchronous_commit = off",
	}
	alterations = []string{
		"ALTER TABLE @ ADD ? int", "ALTER TABLE @ ADD ? text", "ALTER TABLE @ ADD ? int DEFAULT #", "ALTER TABLE @ DROP ?",
		"ALTER TABLE @ DROP ?, ADD ? int", "ALTER TABLE @ RENAME ? TO ?", "ALTER TABLE @ ALTER ? TYPE numeric(9, 1) USING id", "TRUNCATE @",
		"ALTER TABLE keyed DROP CONSTRAINT keyed_pkey; UPDATE keyed SET v = #; ALTER TABLE keyed ADD CONSTRAINT keyed_pkey PRIMARY KEY (id)",
		"ALTER TABLE keyed REPLICA IDENTITY FULL; UPDATE keyed SET v = #; ALTER TABLE keyed REPLICA IDENTITY DEFAULT",
		"CLUSTER keyed USING keyed_pkey", "ALTER TABLE @ ALTER ? TYPE int USING id + #", "ALTER TABLE @ ADD ? text DEFAULT '#'",
		"ALTER TYPE mood ADD VALUE 'm#'",
		"DO $$ BEGIN EXECUTE format('ALTER TYPE mood RENAME VALUE %L TO ''m#''', (enum_range(NULL::mood))[1 + # % 2]); END $$",
		"ALTER PUBLICATION accelproxy DROP TABLE @",
	}
)

type generator struct{ *rand.Rand }

func (g generator) statement(from []string) string {
	var sql strings.Builder
	table := []string{"keyed", "keyless"}[g.IntN(2)]
	for _, c := range from[g.IntN(len(from))] {
		switch c {
		case '@':
			sql.WriteString(table)
		case '#':
			sql.WriteString(strconv.Itoa(g.IntN(50)))
		case '?':
			fmt.Fprintf(&sql, "x%d", g.IntN(3))
		default:
			sql.WriteRune(c)
		}
	}
	return sql.String()
}

// TestRandomHistory mixes writes, DDL, kills and reads, and compares each read with PostgreSQL.
// ACCELPROXY_TEST_DURATION and ACCELPROXY_TEST_SEED give a longer or another run.
func TestRandomHistory(t *testing.T) {
	duration, err := time.ParseDuration(cmp.Or(os.Getenv("ACCELPROXY_TEST_DURATION"), "4s"))
	require.NoError(t, err)
	seed, err := strconv.ParseUint(cmp.Or(os.Getenv("ACCELPROXY_TEST_SEED"), "1"), 10, 64)
	require.NoError(t, err)
	overBothLogs(t, pgtest.New, func(r *rig) {
		r.exec(propertySchema)
		r.start().same("keyed", "keyless", "debits", "credits")
		stop := r.transfers(seed)
		g, answered, refused := generator{rand.New(rand.NewPCG(seed, 0))}, 0, 0
		for end := time.Now().Add(duration); time.Now().Before(end) || answered < 5; {
			switch n := g.IntN(100); {
			case n < 60:
				r.transaction(g)
			case n < 62:
				r.stop()
				r.transaction(g)
				r.start()
			case n < 63:
				r.exec("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'accelproxy' AND datname = current_database()")
			case n < 66:
				r.same("keyed", "keyless")
			case r.read(g):
				answered++
			default:
				refused++
			}
		}
		stop()
		r.same("keyed", "keyless", "debits", "credits")
		r.Logf("seed %d: %d reads answered, %d refused", seed, answered, refused)
	})
}

func (r *rig) transaction(g generator) {
	r.exec("BEGIN")
	for range 1 + g.IntN(4) {
		from := writes
		if g.IntN(20) == 0 {
			from = alterations
		}
		if _, err := r.conn.Exec(r.Context(), "SAVEPOINT step;"+g.statement(from)); err != nil {
			require.NotContains(r, err.Error(), "replica identity")
			r.exec("ROLLBACK TO step")
		}
	}
	r.exec("COMMIT")
	// Dropped columns count against PostgreSQL's limit, so a long run needs new tables.
	for _, table := range []string{"keyed", "keyless"} {
		if r.holds("relnatts > 60 FROM pg_class WHERE relname = '" + table + "'") {
			r.exec(strings.ReplaceAll(`CREATE TABLE next (LIKE @ INCLUDING ALL EXCLUDING INDEXES); ALTER TABLE next REPLICA IDENTITY FULL;
				DROP TABLE @; ALTER TABLE next RENAME TO @`, "@", table))
			if table == "keyed" {
				r.exec("ALTER TABLE keyed ADD CONSTRAINT keyed_pkey PRIMARY KEY (id), REPLICA IDENTITY DEFAULT")
			}
		}
	}
}

// transfers keeps the sums of debits and credits equal, from two other connections.
func (r *rig) transfers(seed uint64) (stop func()) {
	ctx, cancel := context.WithCancel(r.Context())
	var writers sync.WaitGroup
	for i := range uint64(2) {
		conn, g := r.db.Connect(r), generator{rand.New(rand.NewPCG(seed, 1+i))}
		writers.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
				_, err := conn.Exec(context.Background(), g.statement([]string{`UPDATE debits SET v = v + 1 WHERE id = #;
					WITH gone AS (DELETE FROM credits WHERE ctid IN (SELECT ctid FROM credits LIMIT # / 20 FOR UPDATE SKIP LOCKED) RETURNING v)
					INSERT INTO credits SELECT 1 + coalesce(sum(v), 0) FROM gone`}))
				assert.NoError(r, err)
			}
		})
	}
	stop = func() { cancel(); writers.Wait() }
	r.Cleanup(stop)
	return stop
}

// read reports whether the copy answered.
func (r *rig) read(g generator) bool {
	names := [][]string{{"keyed"}, {"keyless", "keyed"}, {"credits"}, {"debits", "credits"}}[g.IntN(4)]
	committed := pgtest.Value[int](r, r.conn, "SELECT sum(v)::int FROM debits")
	request := r.probe(names...)
	request.Wait, request.Export = time.Second, g.IntN(4) == 0
	v, err := r.pin(request)
	if _, refused := errors.AsType[*replica.Refusal](err); refused {
		return false
	}
	require.NoError(r, err)
	defer v.close()
	if request.Export {
		r.exec("BEGIN ISOLATION LEVEL REPEATABLE READ; SET TRANSACTION SNAPSHOT '" + v.Exported + "'")
		defer r.exec("COMMIT")
	}
	sums := map[int]bool{}
	for i, name := range names {
		if oid := request.Tables[i].OID; request.Export || strings.HasPrefix(name, "key") {
			r.compare(r.conn, v, name, oid)
		} else {
			sums[r.sum(v, oid)] = true
		}
	}
	require.LessOrEqual(r, len(sums), 1, "the tables are at different commits")
	for sum := range sums {
		require.GreaterOrEqual(r, sum, committed, "stale")
		require.LessOrEqual(r, sum, pgtest.Value[int](r, r.conn, "SELECT sum(v)::int FROM debits"), "ahead of the source")
	}
	return true
}

// sum adds up a table's last column.
func (r *rig) sum(v *view, oid uint32) int {
	held := v.Tables[oid]
	rows, err := v.conn.Strings(r.Context(), fmt.Sprintf("SELECT coalesce(sum(c%d), 0)::VARCHAR FROM %s", len(held.Columns), held.Name))
	require.NoError(r, err)
	sum, err := strconv.Atoi(rows[0][0])
	require.NoError(r, err)
	return sum
}
