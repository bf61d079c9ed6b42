package lake

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"

	"accelproxy/accelerator/duck"
)

// batchBytes is how much of the rows' files is on the local disk at once.
const batchBytes = 256 << 20

// input is a file, and the place of its layer among those that are merged.
type input struct {
	file
	layer int
}

// merger writes the rows of some layers that none of them deletes.
type merger struct {
	*Store
	definition
	conn *duck.Conn
	dir  string
	into *layer
}

// merge keeps the deletes too if there are layers beneath.
func (s *Store) merge(ctx context.Context, d definition, layers []*layer, into *layer, keepDeletes bool) error {
	conn, err := s.db.Connect()
	if err != nil {
		return err
	}
	defer conn.Close()
	m := merger{s, d, conn, filepath.Join(s.workDir(), into.Name), into}
	defer os.RemoveAll(m.dir)
	byBucket := map[int][]input{}
	for i, l := range layers {
		for _, f := range l.Files {
			byBucket[f.Bucket] = append(byBucket[f.Bucket], input{f, i})
		}
	}
	for _, buckets := range batches(slices.Collect(maps.Values(byBucket)), bytesIn) {
		if err := m.mergeBuckets(ctx, slices.Concat(buckets...), keepDeletes); err != nil {
			return err
		}
	}
	return s.seal(ctx, into, d)
}

func bytesIn(files []input) (bytes int64) {
	for _, f := range files {
		bytes += f.Bytes
	}
	return bytes
}

// batches groups items up to batchBytes. A larger one stands alone.
func batches[T any](items []T, size func(T) int64) (groups [][]T) {
	var bytes int64
	for _, item := range items {
		if bytes += size(item); groups == nil || bytes > batchBytes {
			groups, bytes = append(groups, nil), size(item)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], item)
	}
	return groups
}

func (m merger) mergeBuckets(ctx context.Context, files []input, keepDeletes bool) error {
	rows := slices.DeleteFunc(slices.Clone(files), func(f input) bool { return f.Deletes })
	deletes := slices.DeleteFunc(files, func(f input) bool { return !f.Deletes })
	name := func(c column) string { return c.Name }
	survivors := ""
	if len(deletes) > 0 {
		from, err := m.download(ctx, "deletes", deletes)
		if err == nil && keepDeletes {
			err = m.write(ctx, m.conn, m.into, m.definition, fmt.Sprintf("SELECT DISTINCT bucket, %s FROM %s", join(m.identity(), ", ", name), from), true)
		}
		if err != nil {
			return err
		}
		survivors = fmt.Sprintf(" ANTI JOIN %s d ON d.layer > r.layer AND %s", from,
			join(m.identity(), " AND ", func(c column) string { return fmt.Sprintf("d.%s IS NOT DISTINCT FROM r.%[1]s", c.Name) }))
	}
	// Older files lack the columns that have been added since.
	missing := join(m.columns(), ", ", func(c column) string { return fmt.Sprintf("CAST(NULL AS %s) AS %s", c.Type, c.Name) })
	for _, batch := range batches(rows, func(f input) int64 { return f.Bytes }) {
		from, err := m.download(ctx, "rows", batch)
		if err == nil {
			err = m.write(ctx, m.conn, m.into, m.definition, fmt.Sprintf("SELECT bucket, %s FROM (FROM %s UNION ALL BY NAME SELECT %s WHERE false) r%s",
				join(m.columns(), ", ", name), from, missing, survivors), false)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// download replaces the files in a folder, and returns a FROM item that has their layer and bucket too.
func (m merger) download(ctx context.Context, folder string, files []input) (string, error) {
	dir := filepath.Join(m.dir, folder)
	if err := os.RemoveAll(dir); err != nil {
		return "", err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(transfers)
	for _, f := range files {
		group.Go(func() error {
			return m.get(ctx, f.Name, filepath.Join(dir, fmt.Sprint("layer=", f.layer), fmt.Sprint("bucket=", f.Bucket)))
		})
	}
	if err := group.Wait(); err != nil {
		return "", err
	}
	paths, err := filesIn(dir)
	return "read_parquet(" + paths + ", union_by_name = true, hive_partitioning = true, hive_types = {layer: INTEGER, bucket: INTEGER})", err
}

func (s *Store) get(ctx context.Context, name, dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	remote, err := s.Warehouse.Get(ctx, s.state.namespace, name)
	if err != nil {
		return inWarehouse(err)
	}
	defer remote.Close()
	local, err := os.Create(filepath.Join(dir, name))
	if err != nil {
		return err
	}
	_, err = io.Copy(local, remote)
	return errors.Join(err, local.Close())
}
