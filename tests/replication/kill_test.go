package replication

import (
	"context"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"accelproxy/internal/testkit/e2e"
	"accelproxy/internal/testkit/pgtest"
)

// A change that is lost or applied twice shows in the keyless table, where nothing else would hide it.
func TestKilledAtAnyPoint(t *testing.T) {
	db := pgtest.New(t)
	db.Exec(t, `CREATE TABLE accounts (id int PRIMARY KEY, v int); INSERT INTO accounts SELECT generate_series(1, 50000), 0;
		CREATE TABLE history (v int); ALTER TABLE history REPLICA IDENTITY FULL`)
	ctx, stop := context.WithCancel(t.Context())
	var writing sync.WaitGroup
	defer writing.Wait()
	defer stop()
	writer := db.Connect(t)
	writing.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
			_, err := writer.Exec(context.Background(), `WITH changed AS (UPDATE accounts SET v = v + 1
				WHERE id = ANY (ARRAY(SELECT (random() * 50000)::int FROM generate_series(1, 20))) RETURNING 1) INSERT INTO history TABLE changed`)
			assert.NoError(t, err)
		}
	})

	p, random := e2e.Start(t, db, "--tables", "*.*"), rand.New(rand.NewPCG(1, 1))
	for range 6 {
		conn := p.Pair(t).Proxy
		for end := time.Now().Add(time.Duration(random.IntN(1200)) * time.Millisecond); time.Now().Before(end); {
			require.Zero(t, pgtest.Value[int](t, conn, "SELECT (SELECT sum(v) FROM accounts) - (SELECT count(*) FROM history)"))
		}
		p.Kill()
		p.Restart(t)
	}
	stop()
	writing.Wait()
	pair := p.Pair(t)
	p.Await(t, "acceleration", func() bool {
		return pair.Same(t, "SELECT count(*), sum(v), sum(id * v::int8), (SELECT count(*) FROM history) FROM accounts") == "accelerator"
	})
	require.NotContains(t, p.Log(), "do not fit")
}
