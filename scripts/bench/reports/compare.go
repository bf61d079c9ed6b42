package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// answer is a reply's rows, or its error.
type answer struct {
	rows []string
	err  error
	took time.Duration
}

func fastest(runs int, run func() error) (best time.Duration, err error) {
	for i := 0; i < runs && err == nil; i++ {
		began := time.Now()
		err = run()
		if took := time.Since(began); i == 0 || took < best {
			best = took
		}
	}
	return best, err
}

func ask(ctx context.Context, conn *pgx.Conn, sql string, runs int) (a answer) {
	var results []*pgconn.Result
	a.took, a.err = fastest(runs, func() (err error) {
		results, err = conn.PgConn().Exec(ctx, sql).ReadAll()
		return err
	})
	for _, result := range results {
		a.rows = append(a.rows, fmt.Sprint(result.FieldDescriptions, result.CommandTag))
		for _, row := range result.Rows {
			a.rows = append(a.rows, fmt.Sprintf("%#v", row))
		}
	}
	return a
}

func verdict(source, proxy answer) string {
	var refusal *pgconn.PgError
	switch {
	case errors.As(source.err, &refusal) && refusal.Code == "57014":
		return "timeout"
	case fmt.Sprint(source.err) != fmt.Sprint(proxy.err):
		return "DIFFERENT"
	case slices.Equal(source.rows, proxy.rows):
		return "same"
	case slices.Equal(slices.Sorted(slices.Values(source.rows)), slices.Sorted(slices.Values(proxy.rows))):
		return "reordered"
	}
	return "DIFFERENT"
}

func connect(ctx context.Context, url string, statements ...string) (*pgx.Conn, error) {
	conn, err := pgx.Connect(ctx, url)
	for _, sql := range statements {
		if err == nil {
			_, err = conn.Exec(ctx, sql)
		}
	}
	return conn, err
}

func compare(ctx context.Context, o options, w *workload) error {
	only, err := regexp.Compile(o.Only)
	if err != nil {
		return err
	}
	source, err := connect(ctx, o.Source, fmt.Sprintf("SET statement_timeout = %d", o.Timeout.Milliseconds()))
	if err != nil {
		return err
	}
	proxy, err := connect(ctx, o.Proxy, o.Session...)
	if err != nil {
		return err
	}
	var total [3]time.Duration
	var logGain float64
	count, accelerated, slower, verdicts := 0, 0, 0, map[string]int{}
	fmt.Printf("%-44s %10s %9s %9s %8s  %-9s %s\n", "query (ms)", "PostgreSQL", "proxy", "DuckDB", "gain", "bytes", "route")
	for _, q := range w.queries {
		if !only.MatchString(q.Name) {
			continue
		}
		direct, through := ask(ctx, source, q.SQL, o.Runs), ask(ctx, proxy, q.SQL, o.Runs)
		var route string
		if err := proxy.QueryRow(ctx, "SHOW accel.last_route").Scan(&route); err != nil {
			return err
		}
		var bare time.Duration
		if w.bare != nil {
			if bare, err = fastest(o.Runs, func() error { return w.lines(ctx, q.SQL, nil) }); err != nil {
				return err
			}
		}
		gain := direct.took.Seconds() / through.took.Seconds()
		fmt.Printf("%-44s %10.1f %9.1f %9.1f %7.2fx  %-9s %s\n", q.Name, direct.took.Seconds()*1e3, through.took.Seconds()*1e3,
			bare.Seconds()*1e3, gain, verdict(direct, through), route)
		total[0], total[1], total[2] = total[0]+direct.took, total[1]+through.took, total[2]+bare
		count, logGain = count+1, logGain+math.Log(gain)
		verdicts[verdict(direct, through)]++
		if route == "accelerator" {
			accelerated++
		}
		if through.took > direct.took*11/10+3*time.Millisecond {
			slower++
		}
	}
	fmt.Printf("%d queries, %d accelerated, %d slower than PostgreSQL by over 10%% plus 3 ms; bytes: %v\n", count, accelerated, slower, verdicts)
	fmt.Printf("PostgreSQL %.2f s, proxy %.2f s; geometric mean gain %.2fx\n", total[0].Seconds(), total[1].Seconds(), math.Exp(logGain/float64(count)))
	if w.bare != nil {
		fmt.Printf("bare DuckDB %.2f s; the proxy takes %.2fx that\n", total[2].Seconds(), total[1].Seconds()/total[2].Seconds())
	}
	if verdicts["DIFFERENT"] > 0 {
		return errors.New("answers differ")
	}
	return nil
}
