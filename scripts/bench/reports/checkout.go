package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// checkout is a public benchmark's own text for one engine. Its rows come from testdata.
type checkout struct {
	schema  string
	queries []query
}

// readCheckout pairs the queries that the benchmark has for PostgreSQL with those that it has for DuckDB.
func readCheckout(o options) (postgres, duckdb checkout, err error) {
	if o.Checkout == "" {
		return postgres, duckdb, errors.New("--checkout must name a clone of github.com/ClickHouse/ClickBench or github.com/timescale/rtabench")
	}
	folder := map[string]string{"clickbench": "postgresql", "rtabench": "postgres"}[o.Set]
	if postgres, err = readEngine(filepath.Join(o.Checkout, folder)); err != nil {
		return postgres, duckdb, err
	}
	if duckdb, err = readEngine(filepath.Join(o.Checkout, "duckdb")); err != nil {
		return postgres, duckdb, err
	}
	if len(postgres.queries) == 0 || !slices.EqualFunc(postgres.queries, duckdb.queries, func(a, b query) bool { return a.name == b.name }) {
		return postgres, duckdb, fmt.Errorf("%s does not have the same queries for PostgreSQL and for DuckDB", o.Checkout)
	}
	for i, q := range duckdb.queries {
		postgres.queries[i].bare = q.sql
	}
	return postgres, duckdb, nil
}

// readEngine reads ClickBench's queries.sql, with a query on each line, or RTABench's folder, with one in each file.
func readEngine(folder string) (c checkout, err error) {
	schema, err := os.ReadFile(filepath.Join(folder, "create.sql"))
	if err != nil {
		return c, err
	}
	c.schema = string(schema)
	files, _ := filepath.Glob(filepath.Join(folder, "queries", "*.sql"))
	for _, path := range files {
		sql, err := os.ReadFile(path)
		if err != nil {
			return c, err
		}
		c.queries = append(c.queries, query{name: strings.TrimSuffix(filepath.Base(path), ".sql"), sql: string(sql)})
	}
	if files != nil {
		return c, nil
	}
	lines, err := os.ReadFile(filepath.Join(folder, "queries.sql"))
	for sql := range strings.Lines(strings.TrimSpace(string(lines))) {
		c.queries = append(c.queries, query{name: fmt.Sprintf("q%02d", len(c.queries)), sql: sql})
	}
	return c, err
}
