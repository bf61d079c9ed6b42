package clients

import (
	"flag"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"accelproxy/internal/scratch"
	"accelproxy/internal/testkit/e2e"
	"accelproxy/internal/testkit/pgtest"
)

var (
	seconds = flag.Int("seconds", 5, "length of each run of pgbench")
	rounds  = flag.Int("rounds", 3, "runs of each endpoint; the median of the rounds' ratios counts")
	scale   = flag.Int("scale", 10, "pgbench's scale")
	tables  = flag.String("tables", "", "tables to accelerate meanwhile, whose replication loads every endpoint's runs alike")

	tpsLine = regexp.MustCompile(`tps = ([0-9.]+)`)
)

// run returns what a program printed, and fails the test if it failed.
func run(tb testing.TB, cmd *exec.Cmd) string {
	tb.Helper()
	out, err := cmd.CombinedOutput()
	require.NoError(tb, err, "%s", out)
	return string(out)
}

func tool(db *pgtest.DB, name string, args ...string) *exec.Cmd {
	return exec.Command(filepath.Join(db.Server.Bin, name), args...)
}

// BenchmarkRelay takes the endpoints in turn within each round, so that they meet the same noise, and
// each round starts with another.
func BenchmarkRelay(b *testing.B) {
	b.Run("plain", func(b *testing.B) { benchmarkRelay(b, false) })
	b.Run("tls", func(b *testing.B) { benchmarkRelay(b, true) })
}

// benchmarkRelay uses TLS on both legs, or on neither.
func benchmarkRelay(b *testing.B, secure bool) {
	db := pgtest.Own(b, scratch.Options{Plain: !secure, Settings: map[string]string{"max_connections": "700", "shared_buffers": "512MB", "max_wal_size": "8GB"}})
	run(b, tool(db, "pgbench", "-iq", "-s", strconv.Itoa(*scale), db.URL))
	var proxy *e2e.Proxy
	if *tables == "" {
		proxy = e2e.Start(b, db)
	} else {
		proxy = e2e.Start(b, db, "--tables", *tables)
		proxy.WaitLoaded(b)
	}
	mode := map[bool]string{false: "?sslmode=disable", true: "?sslmode=require"}[secure]
	endpoints := []endpoint{{"accelproxy", proxy.URL + mode}, {"direct", db.URL + mode}, pgbouncer(b, db.Server.Address(), db.Name, "session", secure)}
	if _, missing := exec.LookPath("pgpool"); !secure && missing == nil {
		endpoints = append(endpoints, pgpool(b, db.Server.Port, db.Name))
	}
	for _, e := range endpoints {
		encrypted := run(b, tool(db, "psql", "-XAt", "-c", "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()", e.url))
		require.Equal(b, secure, encrypted == "t\n", "TLS from %s to PostgreSQL", e.name)
	}
	for _, script := range []string{"select-simple", "select-prepared", "tpcb-simple", "tpcb-prepared"} {
		builtin, protocol, _ := strings.Cut(script, "-")
		for _, clients := range []int{1, 8, 200} {
			b.Run(fmt.Sprint(script, "/", clients), func(b *testing.B) {
				tps := make([][]float64, len(endpoints))
				for round := range *rounds {
					for turn := range endpoints {
						i := (round + turn) % len(endpoints)
						e := endpoints[i]
						out := run(b, tool(db, "pgbench", "-n", "-b", builtin, "-M", protocol, "-c", strconv.Itoa(clients),
							"-j", strconv.Itoa(min(clients, 2)), "-T", strconv.Itoa(*seconds), e.url))
						rate := tpsLine.FindStringSubmatch(out)
						require.NotNil(b, rate, "%s finished no transaction; raise -seconds", e.name)
						value, err := strconv.ParseFloat(rate[1], 64)
						require.NoError(b, err)
						tps[i] = append(tps[i], value)
					}
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(median(tps[0]), "tps")
				for i, e := range endpoints[1:] {
					ratios := make([]float64, *rounds)
					for round := range ratios {
						ratios[round] = tps[0][round] / tps[i+1][round]
					}
					b.ReportMetric(median(ratios), "x-"+e.name)
				}
			})
		}
	}
}

func median(values []float64) float64 {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}
