package store

import (
	"crypto/md5"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/stretchr/testify/require"

	"accelproxy/accelerator/duck"
	"accelproxy/incremental/table"
	"accelproxy/internal/replica"
)

// BenchmarkUpdate applies batches of updates to random rows, under each kind of replica identity. It runs once.
func BenchmarkUpdate(b *testing.B) {
	for _, rows := range []int{660_000, 6_600_000} {
		b.Run(fmt.Sprint(rows), func(b *testing.B) {
			db, err := duck.Open(duck.Options{Path: filepath.Join(b.TempDir(), "copy")})
			require.NoError(b, err)
			defer db.Close()
			s, err := New(db)
			require.NoError(b, err)
			defer s.Close()
			conn, err := db.Connect()
			require.NoError(b, err)
			defer conn.Close()
			_, err = conn.Exec(b.Context(), fmt.Sprintf(`CREATE TABLE t AS SELECT i::INTEGER AS c1, md5(i::VARCHAR) AS c2,
				(i %% 100)::INTEGER AS c3, 'note ' || i %% 1000 AS c4, (i %% 7)::DOUBLE AS c5 FROM range(%d) r(i); CHECKPOINT`, rows))
			require.NoError(b, err)
			for _, identity := range []struct {
				name string
				key  []int
			}{{"serial", []int{0}}, {"text", []int{1}}, {"full", []int{0, 1, 2, 3, 4}}} {
				for _, batch := range []int{1, 30, 300} {
					b.Run(fmt.Sprintf("%s/%d", identity.name, batch), func(b *testing.B) {
						s.dropIndex("t")
						update := updater(b, s, identity.key, rows, batch)
						for range 20 {
							update()
							s.builders.Wait()
						}
						const times = 50
						began, used := time.Now(), processTime()
						for range times {
							update()
						}
						b.ReportMetric(0, "ns/op")
						b.ReportMetric(time.Since(began).Seconds()*1000/times, "ms")
						b.ReportMetric(float64(processTime()-used)/1e6/times, "cpu_ms")
					})
				}
			}
		})
	}
}

func processTime() int64 {
	var used syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &used)
	return used.Utime.Nano() + used.Stime.Nano()
}

func updater(b *testing.B, s *Store, key []int, rows, batch int) func() {
	t := table.Table{Name: "t", Key: key, Duplicates: len(key) > 1}
	for i, oid := range []uint32{pgtype.Int4OID, pgtype.TextOID, pgtype.Int4OID, pgtype.TextOID, pgtype.Float8OID} {
		t.Columns = append(t.Columns, table.Column{Number: int16(i + 1), Type: oid})
	}
	random := rand.New(rand.NewPCG(uint64(batch), uint64(len(key)+key[0])))
	return func() {
		var deletions []table.Deletion
		var versions []table.Row
		for part := range batch {
			i := rows/batch*part + random.IntN(rows/batch)
			id := []byte(strconv.Itoa(i))
			row := table.Row{id, fmt.Appendf(nil, "%x", md5.Sum(id)), fmt.Append(nil, i%100), fmt.Append(nil, "note ", i%1000), fmt.Append(nil, i%7)}
			deletions, versions = append(deletions, table.Deletion{Key: row[key[0]:][:len(key)], Count: 1}), append(versions, row)
		}
		require.NoError(b, table.Transact(b.Context(), s, func(tx table.Tx) error {
			deleted, err := tx.Delete(t, deletions)
			require.NoError(b, err)
			require.EqualValues(b, batch, deleted)
			return tx.Insert(t, table.Text, make([]replica.Column, len(t.Columns)), table.Each(versions))
		}))
	}
}
