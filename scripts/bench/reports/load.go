package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/jackc/pgx/v5"

	"accelproxy/accelerator/duck"
	"accelproxy/internal/testkit/namedsql"
)

const shopDir = "tests/sql/testdata/shop"

// workload is the queries, and bare DuckDB with the same data where it can run them.
type workload struct {
	queries []namedsql.Query
	db      *duck.DB
	bare    *duck.Conn
}

func (w *workload) close() {
	if w.db != nil {
		w.bare.Close()
		w.db.Close()
	}
}

func load(ctx context.Context, o options) (*workload, error) {
	source, err := pgx.Connect(ctx, o.Source)
	if err != nil {
		return nil, err
	}
	defer source.Close(ctx)
	var empty bool
	if err := source.QueryRow(ctx, "SELECT count(*) = 0 FROM pg_stat_user_tables").Scan(&empty); err != nil {
		return nil, err
	}
	w := &workload{}
	if o.Set == "shop" {
		o.File = cmp.Or(o.File, filepath.Join(shopDir, "queries.sql"))
		err = loadShop(ctx, o, empty)
	} else if err = w.generate(ctx, o); err == nil && empty {
		err = w.copyTo(ctx, source, keys[o.Set])
	}
	if err == nil && empty {
		_, err = source.Exec(ctx, "VACUUM ANALYZE")
	}
	if err == nil && o.File != "" {
		w.queries, err = namedsql.Read(o.File)
	}
	return w, err
}

func loadShop(ctx context.Context, o options, empty bool) error {
	if !empty {
		return nil
	}
	psql := exec.CommandContext(ctx, "psql", o.Source, "-qX", "-v", "ON_ERROR_STOP=1", "-v", fmt.Sprint("scale=", o.Scale),
		"-f", "schema.sql", "-f", "data.sql", "-f", "identity.sql")
	psql.Dir, psql.Stderr = shopDir, os.Stderr
	return psql.Run()
}

// generate has DuckDB's own generator make the data and give the queries.
func (w *workload) generate(ctx context.Context, o options) (err error) {
	path := filepath.Join(o.Dir, fmt.Sprintf("%s-%g.duckdb", o.Set, o.Scale))
	_, missing := os.Stat(path)
	if w.db, err = duck.Open(duck.Options{Path: path}); err != nil {
		return err
	}
	if w.bare, err = w.db.Connect(); err != nil {
		return err
	}
	if missing != nil {
		generator := map[string]string{"tpch": "dbgen", "tpcds": "dsdgen"}[o.Set]
		if _, err := w.bare.Exec(ctx, fmt.Sprintf("CALL %s(sf = %g); CHECKPOINT", generator, o.Scale)); err != nil {
			return err
		}
	}
	// The copy is in memory after its load, so bare DuckDB's tables must be too.
	scans, err := w.bare.Strings(ctx, "SELECT string_agg('SELECT max(hash(COLUMNS(*))) FROM ' || table_name, ';') FROM duckdb_tables()")
	if err == nil {
		_, err = w.bare.Exec(ctx, scans[0][0])
	}
	if err != nil {
		return err
	}
	rows, err := w.bare.Strings(ctx, "SELECT printf('q%02d', query_nr), query FROM "+o.Set+"_queries()")
	for _, row := range rows {
		w.queries = append(w.queries, namedsql.Query{Name: row[0], SQL: row[1]})
	}
	return err
}

func (w *workload) copyTo(ctx context.Context, source *pgx.Conn, keys string) error {
	tables, err := w.bare.Strings(ctx, `SELECT table_name, string_agg(column_name || ' ' || data_type, ', ' ORDER BY column_index),
		string_agg('coalesce(' || column_name || '::VARCHAR, ''\N'')', ', ' ORDER BY column_index)
		FROM duckdb_columns() WHERE NOT internal GROUP BY 1`)
	if err != nil {
		return err
	}
	for _, table := range tables {
		fmt.Fprintln(os.Stderr, "loading", table[0])
		if _, err := source.Exec(ctx, fmt.Sprintf("CREATE TABLE %s (%s)", table[0], table[1])); err != nil {
			return err
		}
		reader, writer := io.Pipe()
		go func() {
			writer.CloseWithError(w.lines(ctx, fmt.Sprintf("SELECT concat_ws(chr(9), %s) FROM %s", table[2], table[0]), writer))
		}()
		if _, err := source.PgConn().CopyFrom(ctx, reader, "COPY "+table[0]+" FROM STDIN"); err != nil {
			return err
		}
	}
	// Each line is a table, its primary key, and its other indexes.
	for line := range strings.Lines(strings.TrimSpace(keys)) {
		words := strings.Fields(line)
		sql := fmt.Sprintf("ALTER TABLE %s ADD PRIMARY KEY (%s);", words[0], words[1])
		for _, columns := range words[2:] {
			sql += fmt.Sprintf("CREATE INDEX ON %s (%s);", words[0], columns)
		}
		if _, err := source.Exec(ctx, sql); err != nil {
			return err
		}
	}
	return nil
}

// lines runs a query in bare DuckDB. With a writer, it writes the first column's text.
func (w *workload) lines(ctx context.Context, sql string, to io.Writer) error {
	rows, err := w.bare.Select(ctx, sql)
	if err != nil {
		return err
	}
	defer rows.Close()
	for {
		chunk, err := rows.Next(ctx)
		if err != nil || chunk.Rows == 0 {
			return err
		}
		if to == nil {
			continue
		}
		var text []byte
		for row := range chunk.Rows {
			text = append(append(text, chunk.Columns[0].Bytes(row)...), '\n')
		}
		if _, err := to.Write(text); err != nil {
			return err
		}
	}
}
