package lake

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"accelproxy/accelerator/cluster/iceberg"
	"accelproxy/accelerator/duck"
	"accelproxy/internal/wire"
)

// transfers is how many files travel at once.
const transfers = 8

// layer is one commit in Iceberg. It never changes once it is sealed.
type layer struct {
	Name      string
	Files     []file
	Manifests []iceberg.Manifest
	// Rows and Deletes count what the files hold, and Bytes is their size.
	Rows, Deletes, Bytes int64

	// Store.mu guards these.
	uses    int
	merging bool
}

type file struct {
	Name        string
	Deletes     bool `json:",omitempty"`
	Bucket      int
	Rows, Bytes int64

	// metrics are kept until they are in the manifest.
	metrics []iceberg.Metrics
}

// newLayer gives the caller one use of it.
func (s *Store) newLayer(d definition) *layer { return &layer{Name: s.newName(d.Table), uses: 1} }

func (l *layer) manifestName(deletes bool) string {
	if deletes {
		return l.Name + "_deletes.avro"
	}
	return l.Name + "_rows.avro"
}

func (l *layer) names() []string {
	names := []string{l.manifestName(false), l.manifestName(true)}
	for _, f := range l.Files {
		names = append(names, f.Name)
	}
	return names
}

// write adds the result of a query to a layer, in a file for each value of its column bucket.
func (s *Store) write(ctx context.Context, conn *duck.Conn, l *layer, d definition, query string, deletes bool) error {
	dir, columns := filepath.Join(s.workDir(), s.newName(d.Table)), d.fields(deletes)
	defer os.RemoveAll(dir)
	rows, err := conn.Exec(ctx, fmt.Sprintf("COPY (%s) TO %s (FORMAT parquet, PARTITION_BY (bucket), WRITE_BLOOM_FILTER false, FIELD_IDS {%s})",
		query, wire.Quote(dir), join(columns, ", ", func(c column) string { return fmt.Sprintf("%s: %d", c.Name, c.ID) })))
	if err != nil || rows == 0 {
		return err
	}
	written, err := describe(ctx, conn, dir, columns)
	if err != nil {
		return err
	}
	if err := s.Prepare(ctx); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(transfers)
	for _, f := range written {
		path := f.Name
		f.Name, f.Deletes = fmt.Sprintf("%s_%d.parquet", l.Name, len(l.Files)), deletes
		if l.Files, l.Bytes = append(l.Files, f), l.Bytes+f.Bytes; deletes {
			l.Deletes += f.Rows
		} else {
			l.Rows += f.Rows
		}
		group.Go(func() error {
			local, err := os.Open(path)
			if err != nil {
				return err
			}
			defer local.Close()
			return inWarehouse(s.Warehouse.Put(ctx, s.state.namespace, f.Name, local, f.Bytes))
		})
	}
	return group.Wait()
}

func inWarehouse(err error) error {
	if err != nil {
		return unreachable(fmt.Errorf("the warehouse: %w", err))
	}
	return nil
}

// describeSQL has a row for each column of each file. Bounds let Trino skip files, and are given for integers and dates.
const describeSQL = `SELECT file_name, path_in_schema, CAST(to_json({'Rows': sum(num_values), 'Nulls': sum(stats_null_count), 'Bytes': sum(total_compressed_size),
    'Bounded': bool_and(low IS NOT NULL AND high IS NOT NULL), 'Lower': min(low), 'Upper': max(high)}) AS VARCHAR)
  FROM (SELECT *, %s AS low, %s AS high FROM parquet_metadata(%s)) GROUP BY 1, 2 ORDER BY 1`

// describe lists the files that COPY has written, each named by its path.
func describe(ctx context.Context, conn *duck.Conn, dir string, columns []column) (files []file, _ error) {
	number := func(text string) string {
		return fmt.Sprintf("CASE type WHEN 'INT64' THEN TRY_CAST(%[1]s AS BIGINT) WHEN 'INT32' THEN TRY(CAST(nullif(nullif(%[1]s, 'infinity'), '-infinity') AS DATE) - DATE '1970-01-01') END", text)
	}
	paths, err := filesIn(dir)
	if err != nil {
		return nil, err
	}
	rows, err := conn.Strings(ctx, fmt.Sprintf(describeSQL, number("stats_min_value"), number("stats_max_value"), paths))
	if err != nil {
		return nil, err
	}
	for _, row := range rows {
		var found struct {
			Rows, Nulls, Bytes, Lower, Upper int64
			Bounded                          bool
		}
		if err := json.Unmarshal([]byte(row[2]), &found); err != nil {
			return nil, err
		}
		if len(files) == 0 || files[len(files)-1].Name != row[0] {
			info, err := os.Stat(row[0])
			bucket, badName := strconv.Atoi(strings.TrimPrefix(filepath.Base(filepath.Dir(row[0])), "bucket="))
			if err = cmp.Or(err, badName); err != nil {
				return nil, err
			}
			files = append(files, file{Name: row[0], Bucket: bucket, Rows: found.Rows, Bytes: info.Size()})
		}
		c := columns[slices.IndexFunc(columns, func(c column) bool { return c.Name == row[1] })]
		m := iceberg.Metrics{ID: c.ID, Bytes: found.Bytes, Nulls: found.Nulls}
		if size := map[string]int{"long": 8, "date": 4}[c.Type]; size > 0 && found.Bounded {
			m.Lower, m.Upper = iceberg.AppendLong(nil, found.Lower)[:size], iceberg.AppendLong(nil, found.Upper)[:size]
		}
		files[len(files)-1].metrics = append(files[len(files)-1].metrics, m)
	}
	return files, nil
}

// filesIn is DuckDB's list of the files under a folder. A pattern would misread some folders' names.
func filesIn(dir string) (string, error) {
	var paths []string
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			paths = append(paths, path)
		}
		return err
	})
	return "[" + join(paths, ", ", wire.Quote) + "]", err
}

// seal writes a layer's manifests, unless it has them.
func (s *Store) seal(ctx context.Context, l *layer, d definition) error {
	if l.Manifests != nil {
		return nil
	}
	for _, deletes := range []bool{false, true} {
		var files []iceberg.File
		for i, f := range l.Files {
			if f.Deletes == deletes {
				files = append(files, iceberg.File{URL: s.url(f.Name), Bucket: f.Bucket, Rows: f.Rows, Bytes: f.Bytes, Columns: f.metrics})
				l.Files[i].metrics = nil
			}
		}
		if files == nil {
			continue
		}
		manifest, data, err := d.iceberg().Manifest(s.url(l.manifestName(deletes)), files, deletes)
		if err == nil {
			err = s.put(ctx, l.manifestName(deletes), data)
		}
		if err != nil {
			return err
		}
		l.Manifests = append(l.Manifests, manifest)
	}
	return nil
}

func (s *Store) url(name string) string { return s.Warehouse.URL(s.state.namespace, name) }

func (s *Store) put(ctx context.Context, name string, data []byte) error {
	return inWarehouse(s.Warehouse.Put(ctx, s.state.namespace, name, bytes.NewReader(data), int64(len(data))))
}
