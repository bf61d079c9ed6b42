package main

import (
	"cmp"
	"context"
	"errors"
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

// scripted has the folder of each set that psql loads. Bare DuckDB cannot run their queries.
var scripted = map[string]string{"shop": "tests/sql/testdata/shop", "clinic": testdata + "/clinic"}

const testdata = "scripts/bench/reports/testdata"

// query has the text for PostgreSQL, and that for bare DuckDB, if any.
type query struct{ name, sql, bare string }

// workload is the queries, and bare DuckDB with the same data where it can run them.
type workload struct {
	queries []query
	db      *duck.DB
	bare    *duck.Conn
	// schema makes the tables in PostgreSQL, where they are not simply DuckDB's.
	schema string
	// ties is set where the queries' ORDER BY leaves open which rows pass their LIMIT.
	ties bool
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
	if folder := scripted[o.Set]; folder != "" {
		if o.File = cmp.Or(o.File, filepath.Join(folder, "queries.sql")); empty {
			err = runScripts(ctx, o, folder)
		}
	} else if err = w.generate(ctx, o); err == nil && empty {
		err = w.copyTo(ctx, source, keys[o.Set])
	}
	if err == nil && empty {
		_, err = source.Exec(ctx, "VACUUM ANALYZE")
	}
	if err != nil || o.File == "" {
		return w, err
	}
	named, err := namedsql.Read(o.File)
	w.queries = make([]query, len(named))
	for i, q := range named {
		if w.queries[i] = (query{name: q.Name, sql: q.SQL}); w.bare != nil {
			w.queries[i].bare = q.SQL
		}
	}
	return w, err
}

func runScripts(ctx context.Context, o options, folder string) error {
	psql := exec.CommandContext(ctx, "psql", o.Source, "-qX", "-v", "ON_ERROR_STOP=1", "-v", fmt.Sprint("scale=", o.Scale),
		"-f", "schema.sql", "-f", "data.sql", "-f", "identity.sql")
	psql.Dir, psql.Stderr = folder, os.Stderr
	return psql.Run()
}

// describe finds the queries, and returns what makes the data in DuckDB. DuckDB has the TPC's generators and queries.
func (w *workload) describe(ctx context.Context, o options) (generator string, err error) {
	if name := map[string]string{"tpch": "dbgen", "tpcds": "dsdgen"}[o.Set]; name != "" {
		rows, err := w.bare.Strings(ctx, "SELECT printf('q%02d', query_nr), query FROM "+o.Set+"_queries()")
		for _, row := range rows {
			w.queries = append(w.queries, query{row[0], row[1], row[1]})
		}
		return fmt.Sprintf("CALL %s(sf = %g);", name, o.Scale), err
	}
	postgres, duckdb, err := readCheckout(o)
	if err != nil {
		return "", err
	}
	w.queries, w.schema, w.ties = postgres.queries, postgres.schema, true
	script, err := os.ReadFile(filepath.Join(testdata, o.Set+".sql"))
	return fmt.Sprintf("%s; SET VARIABLE scale = %g; %s", duckdb.schema, o.Scale, script), err
}

// generate fills bare DuckDB.
func (w *workload) generate(ctx context.Context, o options) (err error) {
	path := filepath.Join(o.Dir, fmt.Sprintf("%s-%g.duckdb", o.Set, o.Scale))
	_, missing := os.Stat(path)
	if w.db, err = duck.Open(duck.Options{Path: path}); err != nil {
		return err
	}
	if w.bare, err = w.db.Connect(); err != nil {
		return err
	}
	generator, err := w.describe(ctx, o)
	if err == nil && missing != nil {
		_, err = w.bare.Exec(ctx, generator+" CHECKPOINT")
	}
	if err != nil {
		return errors.Join(err, os.Remove(path))
	}
	// The copy is in memory after its load, so bare DuckDB's tables must be too.
	scans, err := w.bare.Strings(ctx, "SELECT string_agg('SELECT max(hash(COLUMNS(*))) FROM ' || table_name, ';') FROM duckdb_tables()")
	if err == nil {
		_, err = w.bare.Exec(ctx, scans[0][0])
	}
	return err
}

func (w *workload) copyTo(ctx context.Context, source *pgx.Conn, keys string) error {
	tables, err := w.bare.Strings(ctx, `SELECT table_name, string_agg(column_name || ' ' || data_type, ', ' ORDER BY column_index),
		string_agg('coalesce(' || column_name || '::VARCHAR, ''\N'')', ', ' ORDER BY column_index)
		FROM duckdb_columns() WHERE NOT internal GROUP BY 1`)
	if err == nil {
		_, err = source.Exec(ctx, w.schema)
	}
	if err != nil {
		return err
	}
	for _, table := range tables {
		fmt.Fprintln(os.Stderr, "loading", table[0])
		if _, err := source.Exec(ctx, fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s (%s)", table[0], table[1])); err != nil {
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
	for line := range strings.Lines(strings.TrimSpace(keys)) {
		words := strings.Fields(line)
		var sql string
		switch words[1] {
		case "FULL":
			sql = fmt.Sprintf("ALTER TABLE %s REPLICA IDENTITY FULL;", words[0])
		case "-":
		default:
			sql = fmt.Sprintf("ALTER TABLE %s ADD PRIMARY KEY (%s);", words[0], words[1])
		}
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
