package replication

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"accelproxy/internal/testkit/e2e"
	"accelproxy/internal/testkit/pgtest"
)

// BenchmarkChurn rewrites a tenth of a table twice a second, while some reader is always open. It reports each
// minute's largest data folder and fastest scan.
func BenchmarkChurn(b *testing.B) {
	db := pgtest.New(b)
	db.Exec(b, "CREATE TABLE t (id int PRIMARY KEY, v int8); INSERT INTO t SELECT i, i FROM generate_series(1, 200000) i")
	p := e2e.Serve(b, db, "--no-automatic-mqts")
	pair, readers := p.Pair(b), [2]*pgx.Conn{p.Pair(b).Proxy, p.Pair(b).Proxy}
	exec := func(conn *pgx.Conn, scripts ...string) {
		for _, sql := range scripts {
			_, err := conn.Exec(b.Context(), sql)
			require.NoError(b, err, sql)
		}
	}
	for _, conn := range append(readers[:], pair.Proxy) {
		exec(conn, "SET accel.mode = 'all'", "SET accel.wait_for_data = 60")
	}
	round := 0
	for minute := 1; minute <= 5; minute++ {
		size, scan := int64(0), time.Hour
		for end := time.Now().Add(time.Minute); time.Now().Before(end); round++ {
			next := time.After(500 * time.Millisecond)
			exec(pair.Source, fmt.Sprintf("UPDATE t SET v = hashint8(v) WHERE id %% 10 = %d", round%10))
			exec(readers[round%2], "BEGIN", "DECLARE c NO SCROLL CURSOR FOR SELECT * FROM t", "FETCH 1 FROM c")
			exec(readers[1-round%2], "ROLLBACK")
			start := time.Now()
			exec(pair.Proxy, "SELECT sum(v) FROM t")
			size, scan = max(size, folderBytes(p.Data)), min(scan, time.Since(start))
			<-next
		}
		b.ReportMetric(float64(size>>20), fmt.Sprintf("MB_minute_%d", minute))
		b.ReportMetric(scan.Seconds()*1000, fmt.Sprintf("scan_ms_minute_%d", minute))
	}
	b.ReportMetric(float64(round), "rounds")
	b.ReportMetric(0, "ns/op")
	pair.Accelerated(b, "SELECT count(*), sum(v) FROM t")
}

// folderBytes passes over files that vanish meanwhile.
func folderBytes(dir string) (size int64) {
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			size += info.Size()
		}
		return nil
	})
	return size
}
