package cluster

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"accelproxy/internal/testkit/e2e"
)

// A row in the wrong bucket is missed by a search for its key, and outlives its deletion.
func TestEveryKindOfKey(t *testing.T) {
	t.Parallel()
	keys := map[string]string{
		"int2": "i - 20", "int8": "i * -99999999999", "text": "repeat('é''', i)", "char(3)": "i", "uuid": "md5(i::text)::uuid", "date": "date '1960-01-01' + i * 400",
		"timestamptz": "to_timestamp(i * 1e7)", "numeric(4, 1)": "i * 6.4 - 128", "numeric(30, 2)": "(i - 20) * 10::numeric ^ (i % 25)", "numeric": "i * 1.50",
	}
	var schema, changes, reads []string
	for typ, key := range keys {
		table := fmt.Sprint("keyed_", len(reads))
		schema = append(schema, fmt.Sprintf("CREATE TABLE %s (k %s PRIMARY KEY, i int); INSERT INTO %[1]s SELECT %[3]s, i FROM generate_series(1, 40) i", table, typ, key))
		changes = append(changes, fmt.Sprintf("DELETE FROM %s WHERE i %% 3 = 0; UPDATE %[1]s SET i = -i WHERE i %% 3 = 1", table))
		reads = append(reads, fmt.Sprintf("SELECT count(*), sum(i) FROM %s WHERE k IN (SELECT k FROM %[1]s WHERE abs(i) < 30)", table))
		if typ != "numeric" {
			reads[len(reads)-1] += fmt.Sprintf(" AND k IN (%s)", strings.Join([]string{at(key, typ, 1), at(key, typ, 2), at(key, typ, 3), at(key, typ, 22), at(key, typ, 23)}, ", "))
		}
	}
	r := newRig(t, strings.Join(schema, ";"), "--cluster-buckets=7")
	r.Distribute(t, "public.*", "k")
	r.DB.Exec(t, changes...)
	for _, sql := range reads {
		o := e2e.Ask(t, r.pair.Proxy, 0, sql)
		require.Equal(t, "accelerator", e2e.Route(t, r.pair.Proxy), sql)
		require.Equal(t, e2e.Ask(t, r.pair.Source, 0, sql), o, sql)
		require.NotEqual(t, "0", *o.Rows[0][0], sql)
	}
}

// at is a key's expression as a constant.
func at(key, typ string, i int) string {
	return fmt.Sprintf("(%s)::%s", regexp.MustCompile(`\bi\b`).ReplaceAllString(key, fmt.Sprint(i)), typ)
}

func TestChangesAndSchemaChanges(t *testing.T) {
	t.Parallel()
	r := newRig(t, `CREATE TYPE mood AS ENUM ('sad', 'glad');
		CREATE TABLE notes (id int, f float8, body text, n int, m mood, PRIMARY KEY (id, f)); ALTER TABLE notes ALTER body SET STORAGE EXTERNAL;
		INSERT INTO notes SELECT i, i / 3.0, repeat(md5(i::text), 200), i, 'sad' FROM generate_series(1, 30) i;
		CREATE TABLE bag (k int, v text, span interval); ALTER TABLE bag REPLICA IDENTITY FULL;
		INSERT INTO bag SELECT nullif(i % 3, 0), nullif(i % 2, 0), '1 month' FROM generate_series(1, 30) i`)
	r.Distribute(t, "public.notes", "id", "public.bag", "k")
	const notes, bag = "SELECT * FROM notes ORDER BY id", "SELECT * FROM bag ORDER BY 1, 2, span::text"
	for _, step := range []struct{ change, read string }{
		{"UPDATE notes SET n = -n WHERE id < 20; UPDATE notes SET id = id + 100 WHERE id % 4 = 0", notes},
		{"DELETE FROM bag WHERE ctid IN (SELECT ctid FROM bag LIMIT 8); UPDATE bag SET span = '30 days', k = 7 WHERE ctid IN (SELECT ctid FROM bag LIMIT 3)", bag},
		{`ALTER TABLE notes ADD tag text DEFAULT 'it''s', ADD since date DEFAULT '2020-02-02', ADD rate numeric(5, 2) DEFAULT -1.5, ADD empty int;
			UPDATE notes SET tag = NULL WHERE id = 1; INSERT INTO notes (id, f, since) VALUES (0, '-0', NULL)`, notes},
		{"ALTER TABLE notes DROP n; UPDATE notes SET empty = 1 WHERE id < 6", notes},
		{"ALTER TABLE notes ADD at timestamp DEFAULT 'infinity'; UPDATE notes SET empty = 2 WHERE id < 3", notes},
	} {
		r.DB.Exec(t, step.change)
		r.heals(step.read)
	}
	r.WaitFor(t, "SELECT bool_and(files <= 5) FROM accel.tables")
	r.heals(notes)
	require.NotContains(t, r.Proxy.Log(), "reloading")

	r.DB.Exec(t, "BEGIN; INSERT INTO bag VALUES (1); TRUNCATE bag; INSERT INTO bag VALUES (2), (2); COMMIT")
	r.heals(bag)
	r.DB.Exec(t, "ALTER TABLE bag ADD more int; ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'; ALTER TABLE notes ALTER empty TYPE text")
	r.heals(bag)
	r.heals(notes)

	t.Run("a transaction's snapshot", func(t *testing.T) {
		r.pair.Both(t, "BEGIN ISOLATION LEVEL REPEATABLE READ")
		r.pair.OnCluster(t, bag)
		r.DB.Exec(t, "DELETE FROM bag")
		r.Pair(t).OnCluster(t, bag)
		require.Contains(t, r.pair.Same(t, bag), "moved on from the transaction's snapshot")
		r.pair.Both(t, "COMMIT")
	})
}

func TestAFirstCopyGoesOnAfterACrash(t *testing.T) {
	t.Parallel()
	r := newRig(t, `CREATE TABLE wide (id int PRIMARY KEY, n int, filler text);
		INSERT INTO wide SELECT i, 0, repeat('x', 400) FROM generate_series(1, 40000) i`, "--copy-rate=2MiB")
	ctx, stop := context.WithCancel(t.Context())
	var writing sync.WaitGroup
	defer writing.Wait()
	defer stop()
	writer, random := r.DB.Connect(t), rand.New(rand.NewPCG(1, 1))
	// Rows move both ways between the pages that are copied and those that are not.
	writing.Go(func() {
		for round := 0; ctx.Err() == nil; round++ {
			for _, sql := range []string{"UPDATE wide SET n = n + 1 WHERE id % 2000 = $1", "DELETE FROM wide WHERE id % 7000 = $1",
				"UPDATE wide SET id = -id WHERE id % 9000 = $1 AND id > 0", "INSERT INTO wide SELECT 100000 + $1, 1 ON CONFLICT DO NOTHING"} {
				_, err := writer.Exec(context.Background(), sql, random.IntN(2000))
				assert.NoError(t, err)
			}
			if time.Sleep(100 * time.Millisecond); round%5 == 0 {
				_, err := writer.Exec(context.Background(), "VACUUM (TRUNCATE false) wide")
				assert.NoError(t, err)
			}
		}
	})
	require.NoError(t, r.call("set_distribution_key('public.wide', 'id')"))
	r.WaitFor(t, "SELECT state = 'loading' AND files IS NOT NULL AND progress > 0.5 FROM accel.tables")
	r.crash()
	r.WaitLoaded(t)
	stop()
	writing.Wait()
	require.Contains(t, r.Proxy.Log(), "resuming a first copy")
	require.NotContains(t, r.Proxy.Log(), "cannot update")
	r.pair.OnCluster(t, "SELECT count(*), count(DISTINCT id), sum(n), sum(id * n::int8) FROM wide")
	r.WaitFor(t, "SELECT rows = (SELECT count(*) FROM wide) FROM accel.tables")
}

func TestFilesComeAndGo(t *testing.T) {
	t.Parallel()
	r := newRig(t, shop)
	r.Distribute(t, "public.orders", "id")
	const sum = "SELECT count(*), sum(total) FROM orders"
	namespace := r.namespace(sum)
	first := r.files(namespace, "*.parquet")
	for i := range 5 {
		r.DB.Exec(t, fmt.Sprintf("UPDATE orders SET total = total + 1 WHERE id %% 5 = %d", i))
		r.pair.OnCluster(t, sum)
	}
	r.Await(t, "the old files are gone", func() bool { return !exists(first[0]) && len(r.files(namespace, "*")) == 4+3 })
	r.pair.OnCluster(t, sum)
	require.Equal(t, "2", r.trino.Ask(t, "SELECT count(*) FROM information_schema.tables WHERE table_schema = '"+namespace+"'"))

	t.Run("a lost file costs a reload", func(t *testing.T) {
		require.NoError(t, os.Remove(r.files(namespace, "*.parquet")[0]))
		require.Contains(t, r.pair.Same(t, sum), "source")
		r.heals(sum)
	})
	t.Run("an outage of the warehouse costs none", func(t *testing.T) {
		folder, files := r.files(namespace, "")[0], r.files(namespace, "*.parquet")
		require.NoError(t, errors.Join(os.Rename(folder, folder+".away"), os.WriteFile(folder, nil, 0o600)))
		r.DB.Exec(t, "DELETE FROM orders WHERE id = 1")
		for range 8 {
			require.Contains(t, r.pair.Same(t, sum), "the warehouse")
		}
		require.NoError(t, errors.Join(os.Remove(folder), os.Rename(folder+".away", folder)))
		r.heals(sum)
		require.Subset(t, r.files(namespace, "*.parquet"), files[len(files)-1:])
	})
}
