package summary

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"accelproxy/internal/testkit/e2e"
	"accelproxy/internal/testkit/pgtest"
)

const (
	accounts = `CREATE TABLE accounts (id int PRIMARY KEY, branch int, balance numeric, d int DEFAULT 1, spare text);
		INSERT INTO accounts SELECT i, i % 5, i * 1.5 FROM generate_series(1, 6000) i`
	byBranch = "SELECT branch, count(*), sum(balance), sum(10 / d) FROM accounts GROUP BY 1 ORDER BY 1"
)

func (r *rig) becomes(name, state string) {
	r.Helper()
	r.proxy.WaitFor(r, fmt.Sprintf("SELECT state = '%s' FROM accel.mqts WHERE name = '%s'", state, name))
}

func TestSummaryFollowsItsTable(t *testing.T) {
	r := serve(t, accounts)
	r.create("b", byBranch)
	for _, change := range []string{
		"UPDATE accounts SET branch = id",
		"UPDATE accounts SET branch = id % 3",
		"TRUNCATE accounts; INSERT INTO accounts SELECT i, i % 2, i FROM generate_series(1, 50) i",
		"INSERT INTO accounts VALUES (-1, 1, 123456789012345.123456789)",
		"ALTER TABLE accounts DROP spare, ADD extra int",
		"ALTER TABLE accounts ALTER balance TYPE numeric(20, 1)",
		"CREATE TABLE next (LIKE accounts INCLUDING ALL); INSERT INTO next VALUES (1, 7, 7); ALTER TABLE accounts RENAME TO old; ALTER TABLE next RENAME TO accounts",
	} {
		r.write(change)
		r.comesToUse("b", byBranch)
	}
	for _, call := range []string{"reload_tables('*.*')", "groom_tables('*.*')"} {
		require.Empty(t, e2e.Ask(t, r.pair.Proxy, 0, "CALL accel."+call).Error)
		r.write("UPDATE accounts SET balance = balance + 1")
		r.comesToUse("b", byBranch)
	}

	for _, undo := range [][2]string{
		{"ALTER TABLE accounts RENAME balance TO x", "ALTER TABLE accounts RENAME x TO balance"},
		{"ALTER TABLE accounts DROP branch", "ALTER TABLE accounts ADD branch int"},
		{"INSERT INTO accounts (id, d) SELECT -i, 0 FROM generate_series(1, 5000) i", "DELETE FROM accounts WHERE d = 0"},
	} {
		r.write(undo[0])
		r.pair.Same(t, byBranch)
		r.becomes("b", "retired")
		r.pair.Accelerated(t, "SELECT count(*) FROM accounts")
		r.write(undo[1])
		r.comesToUse("b", byBranch)
	}

	r.restart()
	r.comesToUse("b", byBranch)
	r.proxy.Stop()
	require.NoError(t, os.RemoveAll(filepath.Join(r.proxy.Data, "node")))
	r.restart()
	r.comesToUse("b", byBranch)

	require.Empty(t, e2e.Ask(t, r.pair.Proxy, 0, "CALL accel.drop_mqt('b')").Error)
	r.write("UPDATE accounts SET balance = 1")
	r.uses("none", byBranch)
	r.restart()
	r.proxy.WaitFor(t, "SELECT count(*) = 0 FROM accel.mqts")
}

func TestPartitions(t *testing.T) {
	r := serve(t, `CREATE TABLE parted (id int PRIMARY KEY, k text, v numeric) PARTITION BY RANGE (id);
		CREATE TABLE low PARTITION OF parted FOR VALUES FROM (0) TO (100);
		CREATE TABLE mid (gone int, v numeric, k text, id int PRIMARY KEY); ALTER TABLE mid DROP gone;
		ALTER TABLE parted ATTACH PARTITION mid FOR VALUES FROM (100) TO (200);
		INSERT INTO parted SELECT i, i % 3, round(i / 7.0, i / 100 * 5) FROM generate_series(1, 199) i`)
	const byK = "SELECT k, count(*), avg(v), sum(v) FROM %s GROUP BY 1 ORDER BY 1"
	r.create("p", fmt.Sprintf(byK, "parted"))
	r.write("UPDATE parted SET id = 0 WHERE id = 1; DELETE FROM parted WHERE id >= 150; UPDATE parted SET id = id + 150 WHERE id < 9")
	r.uses("p", fmt.Sprintf(byK, "parted"))
	r.uses("p", fmt.Sprintf(byK, "mid"))
	for _, change := range []string{
		"CREATE TABLE high PARTITION OF parted DEFAULT; INSERT INTO parted VALUES (500, 'new', 0.1)",
		"ALTER TABLE parted DETACH PARTITION mid",
		"TRUNCATE low",
	} {
		r.write(change)
		r.comesToUse("p", fmt.Sprintf(byK, "parted"))
	}
}

func TestAutomatic(t *testing.T) {
	r := serve(t, `CREATE TABLE events AS SELECT i AS id, i % 7 AS kind, timestamptz '2024-01-01' + i * interval '1 min' AS at, i % 100 AS v
		FROM generate_series(1, 120000) i; ALTER TABLE events ADD PRIMARY KEY (id)`)
	const recent = "SELECT kind, avg(v) FROM events WHERE at >= '2024-%s' AND kind <> %d GROUP BY 1 ORDER BY 1"
	r.uses("none", fmt.Sprintf(recent, "01-05", 1))
	name := r.comesToUse("auto_", fmt.Sprintf(recent, "01-05", 1))
	r.write("UPDATE events SET v = v + 1, kind = 8 WHERE id % 1000 = 0")
	r.uses(name, fmt.Sprintf(recent, "02-11", 2))

	const tooFine = "SELECT count(*) FROM events WHERE id > 5"
	for range 3 {
		r.uses("none", tooFine)
	}
	r.proxy.WaitFor(t, "SELECT bool_or(state = 'retired' AND reason LIKE '%too many groups%') FROM accel.mqts")
	r.uses("none", tooFine)

	r.restart()
	r.becomes(name, "ready")
	r.uses(name, fmt.Sprintf(recent, "03-01", 3))
	require.Equal(t, name, pgtest.Value[string](t, r.pair.Proxy, "SELECT string_agg(name, ',') FROM accel.mqts WHERE automatic"))
	require.Empty(t, e2e.Ask(t, r.pair.Proxy, 0, "CALL accel.drop_mqt($1)", name).Error)
	r.uses("none", fmt.Sprintf(recent, "03-01", 3))
}
