package main

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

const different = "DIFFERENT"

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
		return different
	case slices.Equal(source.rows, proxy.rows):
		return "same"
	case slices.Equal(slices.Sorted(slices.Values(source.rows)), slices.Sorted(slices.Values(proxy.rows))):
		return "reordered"
	}
	return different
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

// sides are the three engines.
type sides struct {
	*workload
	source, proxy *pgx.Conn
	network       *network
	// port is where the source sees the proxy's session come from.
	port int
}

func (s *sides) measure(ctx context.Context, q query, runs int) (r result, err error) {
	// The proxy goes first, so that it has had no time to apply a change ahead of the query.
	before := s.network.roundTrips(s.port)
	through := ask(ctx, s.proxy, q.sql, runs)
	r = result{name: q.name, proxy: through.took, trips: (s.network.roundTrips(s.port) - before) / int64(runs)}
	if err := s.proxy.QueryRow(ctx, "SHOW accel.last_route").Scan(&r.route); err != nil {
		return r, err
	}
	direct := ask(ctx, s.source, q.sql, runs)
	if r.source, r.verdict = direct.took, verdict(direct, through); r.verdict == different && s.ties {
		r.verdict = s.amongTies(ctx, q, direct, through)
	}
	if q.bare != "" {
		// One run more, so that it is warm.
		r.bare, err = fastest(runs+1, func() error { return s.lines(ctx, q.bare, nil) })
	}
	return r, err
}

var cut = regexp.MustCompile(`(?is)\blimit \d+( offset \d+)?[;\s]*$`)

// amongTies accepts other rows where a LIMIT may have cut through a tie, if PostgreSQL has each of them too.
func (s *sides) amongTies(ctx context.Context, q query, direct, through answer) string {
	whole := cut.ReplaceAllString(q.sql, "")
	if whole == q.sql || len(direct.rows) != len(through.rows) || through.err != nil {
		return different
	}
	known := map[string]bool{}
	// The whole takes longer than its first rows.
	for _, row := range ask(ctx, s.source, "SET LOCAL statement_timeout = 0; "+whole, 1).rows {
		known[row] = true
	}
	if slices.ContainsFunc(through.rows[1:], func(row string) bool { return !known[row] }) {
		return different
	}
	return "ties"
}

func compare(ctx context.Context, o options, w *workload, n *network) error {
	only, err := regexp.Compile(o.Only)
	if err != nil {
		return err
	}
	s := &sides{workload: w, network: n}
	if s.source, err = connect(ctx, o.Source, fmt.Sprintf("SET statement_timeout = %d", o.Timeout.Milliseconds())); err != nil {
		return err
	}
	if s.proxy, err = connect(ctx, o.Proxy, o.Session...); err != nil {
		return err
	}
	if err := s.proxy.QueryRow(ctx, "SELECT coalesce(inet_client_port(), 0)").Scan(&s.port); err != nil {
		return err
	}
	queries := slices.DeleteFunc(w.queries, func(q query) bool { return !only.MatchString(q.name) })
	printHeading()
	if o.Recur {
		results, err := recur(ctx, s, queries)
		return errors.Join(err, summarize(results))
	}
	for pass := range o.Passes {
		if pass > 0 {
			fmt.Printf("\npass %d\n", pass+1)
		}
		results := make([]result, len(queries))
		for i, q := range queries {
			if results[i], err = s.measure(ctx, q, o.Runs); err != nil {
				return fmt.Errorf("%s: %w", q.name, err)
			}
			results[i].print()
		}
		if err := summarize(results); err != nil {
			return err
		}
	}
	return nil
}
