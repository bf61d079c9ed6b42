package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/BurntSushi/toml"
	"github.com/jackc/pgx/v5"

	"accelproxy/internal/replica"
	"accelproxy/internal/trino"
)

const keyJoin = "SELECT count(*), sum(l_quantity), sum(o_totalprice) FROM lineitem JOIN orders ON o_orderkey = l_orderkey"

var copyName = regexp.MustCompile(`accelproxy_[0-9a-f]+\.copy_\d+_[0-9a-f]+`)

// groupedAlias is in query 15, and Trino takes none.
var groupedAlias = regexp.MustCompile(`GROUP BY\s+supplier_no`)

// onCluster is TPC-H with lineitem and orders distributed, and the other tables replicated.
type onCluster struct {
	trino         *trino.Client
	source, proxy *pgx.Conn
	// tables is a WITH list that gives the copies their real names, for Trino's own runs.
	tables string
}

func (o options) clusterConfig() string { return filepath.Join(o.Cluster, "accelproxy.toml") }

func compareCluster(ctx context.Context, o options, w *workload) (err error) {
	var c onCluster
	var settings map[string]string
	if _, err := toml.DecodeFile(o.clusterConfig(), &settings); err != nil {
		return err
	}
	if c.trino, err = trino.Open(trino.Config{URL: settings["trino"], Password: settings["trino-password"], CA: settings["trino-ca"]}); err != nil {
		return err
	}
	if c.source, err = connect(ctx, o.Source); err != nil {
		return err
	}
	if c.proxy, err = connect(ctx, o.Proxy, "CALL accel.set_distribution_key('public.lineitem', 'l_orderkey')",
		"CALL accel.set_distribution_key('public.orders', 'o_orderkey')", "SET accel.min_cost = 0", "SET accel.accelerator = 'cluster'"); err != nil {
		return err
	}
	if err := c.prepare(ctx); err != nil {
		return err
	}
	only, answers := regexp.MustCompile(o.Only), map[string]answer{}
	queries := slices.DeleteFunc(w.queries, func(q query) bool { return !only.MatchString(q.name) })
	for pass := range o.Passes {
		fmt.Printf("\npass %d\n%-10s %10s %9s %9s  %s\n", pass+1, "query (ms)", "PostgreSQL", "proxy", "Trino", "bytes")
		if err := c.pass(ctx, queries, answers, pass); err != nil {
			return err
		}
	}
	return c.shuffled(ctx)
}

// prepare waits until every table is in the cluster, and its files have been merged.
func (c *onCluster) prepare(ctx context.Context) error {
	rows, _ := c.source.Query(ctx, `SELECT ARRAY[relname::text, string_agg(format('c%s AS %I', attnum, attname), ', ')] FROM pg_class c
		JOIN pg_attribute ON attrelid = c.oid AND attnum > 0 WHERE relkind = 'r' AND relnamespace = 'public'::regnamespace GROUP BY relname`)
	tables, err := pgx.CollectRows(rows, pgx.RowTo[[]string])
	var views []string
	for _, t := range tables {
		var name string
		for ; name == "" && ctx.Err() == nil; time.Sleep(time.Second / 4) {
			_ = c.fragment(ctx, "SELECT count(*) FROM orders a, "+t[0]) // This replicates it.
			name = copyName.FindString(c.fragment(ctx, "SELECT count(*) FROM "+t[0]))
		}
		views = append(views, fmt.Sprintf("%s AS (SELECT %s FROM %s)", t[0], t[1], name))
	}
	for settled := false; !settled && err == nil; time.Sleep(3 * time.Second) {
		err = c.proxy.QueryRow(ctx, "SELECT bool_and(state = 'ready' AND files <= 48) FROM accel.tables").Scan(&settled)
	}
	c.tables = "WITH " + strings.Join(views, ", ")
	return err
}

// fragment is the first that Trino would run for a query, or "".
func (c *onCluster) fragment(ctx context.Context, sql string) string {
	rows, _ := c.proxy.Query(ctx, "EXPLAIN ACCELERATION "+sql, pgx.QueryExecModeSimpleProtocol)
	lines, _ := pgx.CollectRows(rows, pgx.RowTo[string])
	for _, line := range lines {
		if fragment, ok := strings.CutPrefix(line, "Trino, for fragment1: "); ok {
			return fragment
		}
	}
	return ""
}

func (c *onCluster) own(ctx context.Context, sql string) error {
	sql = groupedAlias.ReplaceAllString(strings.TrimRight(strings.TrimSpace(sql), ";"), "GROUP BY 1")
	if strings.EqualFold(sql[:len("with")], "with") {
		sql = "," + sql[len("with"):]
	}
	return c.trino.Query(ctx, c.tables+" "+sql, replica.Normal, func([][]byte) error { return nil })
}

// latestTasks ends a query of Trino's tasks, for the last query on the copies.
const latestTasks = ` FROM system.runtime.tasks WHERE query_id = (SELECT max_by(query_id, created) FROM system.runtime.queries
	WHERE query LIKE '%.copy%' AND query NOT LIKE '%system.runtime%')`

// pass lets the two sides take turns at going first, since the second finds Java's code compiled.
func (c *onCluster) pass(ctx context.Context, queries []query, answers map[string]answer, number int) (err error) {
	var total result
	cpu, same := map[string]float64{}, 0
	for i, q := range queries {
		if number == 0 {
			answers[q.name] = ask(ctx, c.source, q.sql, 1)
		}
		r := result{name: q.name, source: answers[q.name].took}
		sides := []func() error{func() (err error) {
			r.bare, err = fastest(1, func() error { return c.own(ctx, q.sql) })
			return err
		}, func() error {
			through := ask(ctx, c.proxy, q.sql, 1)
			r.proxy, r.verdict = through.took, verdict(answers[q.name], through)
			return errors.Join(c.proxy.QueryRow(ctx, "SHOW accel.last_route").Scan(&r.route), c.addCPU(ctx, cpu))
		}}
		if err := errors.Join(sides[(i+number)%2](), sides[(i+number+1)%2]()); err != nil {
			return fmt.Errorf("%s: %w", q.name, err)
		}
		if r.verdict == "same" && r.route == "accelerator" && c.fragment(ctx, q.sql) != "" {
			same++
		}
		total.source, total.proxy, total.bare = total.source+r.source, total.proxy+r.proxy, total.bare+r.bare
		fmt.Printf("%-10s %10.0f %9.0f %9.0f  %-9s %s\n", r.name, milliseconds(r.source), milliseconds(r.proxy), milliseconds(r.bare), r.verdict, r.route)
	}
	fmt.Printf("%d of %d the same and run by Trino. PostgreSQL %.1f s, Trino alone %.1f s, proxy %.1f s: %.2fx Trino's time\n",
		same, len(queries), total.source.Seconds(), total.bare.Seconds(), total.proxy.Seconds(), total.proxy.Seconds()/total.bare.Seconds())
	var all, busiest float64
	for _, seconds := range cpu {
		all, busiest = all+seconds, max(busiest, seconds)
	}
	fmt.Printf("CPU seconds on %d workers: %.1f, of which the busiest has %.1f%%\n", len(cpu), all, 100*busiest/all)
	if same < len(queries) {
		return errors.New("not every query was answered by the cluster with PostgreSQL's bytes")
	}
	return nil
}

func (c *onCluster) addCPU(ctx context.Context, cpu map[string]float64) error {
	return c.trino.Query(ctx, "SELECT node_id, sum(split_cpu_time_ms)"+latestTasks+" GROUP BY 1", replica.Normal, func(row [][]byte) error {
		var millis float64
		_, err := fmt.Sscan(string(row[1]), &millis)
		cpu[string(row[0])] += millis / 1000
		return err
	})
}

// shuffled prints the bytes that leave Trino's tasks in a join by the key, and where it may not use the buckets.
func (c *onCluster) shuffled(ctx context.Context) error {
	for _, session := range []string{"true", "false"} {
		if _, err := c.trino.Value(ctx, "WITH SESSION "+c.trino.Catalog+".bucket_execution_enabled = "+session+" "+c.fragment(ctx, keyJoin)); err != nil {
			return err
		}
		moved, err := c.trino.Value(ctx, "SELECT sum(output_bytes)"+latestTasks)
		if err != nil {
			return err
		}
		fmt.Printf("lineitem joined to orders, in place %s: %s bytes move\n", session, moved)
	}
	return nil
}
