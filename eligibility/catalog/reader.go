package catalog

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5/pgtype"

	"accelproxy/internal/wire"
)

// reader runs lookups, and keeps their results as evidence. Whatever the binder learns must come through it.
type reader struct {
	backend wire.Backend
	lookups []wire.Request
	results []wire.Batch
}

// Evidence is all that a view has read. While its lookups give the same bytes, binding gives the same tree.
type Evidence struct {
	Lookups []wire.Request
	digest  [sha256.Size]byte
}

// Evidence is for the lookups so far.
func (r *reader) Evidence() Evidence { return Evidence{slices.Clip(r.lookups), digest(r.results)} }

// Holds repeats the lookups on a backend, which may be another session's.
func (e Evidence) Holds(backend wire.Backend) (bool, error) {
	results, err := backend.Exec(e.Lookups...)
	return err == nil && digest(results) == e.digest, err
}

func digest(results []wire.Batch) (sum [sha256.Size]byte) {
	hash := sha256.New()
	for _, batch := range results {
		hash.Write(binary.AppendUvarint(nil, uint64(len(batch.Data))))
		hash.Write(batch.Data)
	}
	return [sha256.Size]byte(hash.Sum(nil))
}

func lookup(sql string, keys ...string) wire.Request {
	request := wire.Request{SQL: sql, Keep: true}
	for _, key := range keys {
		request.Params = append(request.Params, wire.Param{OID: pgtype.TextOID, Value: []byte(key)})
	}
	return request
}

// fetch runs a query that gives one JSON object per row.
func fetch[T any](r *reader, request wire.Request) ([]*T, error) {
	batches, err := r.backend.Exec(request)
	if err != nil {
		return nil, err
	}
	r.lookups, r.results = append(r.lookups, request), append(r.results, batches[0])
	var objects []*T
	for row := range batches[0].All() {
		object := new(T)
		if err := json.Unmarshal(row[0], object); err != nil {
			return nil, fmt.Errorf("reading the catalog: %w", err)
		}
		objects = append(objects, object)
	}
	return objects, nil
}

func one[T any](r *reader, sql string, keys ...string) (*T, error) {
	objects, err := fetch[T](r, lookup(sql, keys...))
	if err != nil {
		return nil, err
	}
	if len(objects) == 0 {
		return nil, missing(keys...)
	}
	return objects[0], nil
}
