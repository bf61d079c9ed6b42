package iceberg

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"
)

// NullBucket holds the rows whose key is NULL.
const NullBucket = -1

// File is a Parquet file of rows, or of the identities of deleted rows.
type File struct {
	URL         string
	Bucket      int
	Rows, Bytes int64
	Columns     []Metrics
}

// Metrics describe one column of a file. The bounds are in Iceberg's binary form, or nil.
type Metrics struct {
	ID           int
	Bytes, Nulls int64
	Lower, Upper []byte
}

// Manifest is a written list of files.
type Manifest struct {
	URL         string
	Bytes, Rows int64
	Files       int
	Deletes     bool
}

// Readers find the fields by their ids, which the specification fixes. An entry without a sequence number takes that of
// its manifest in the list.
const (
	entrySchema = `{"type":"record","name":"manifest_entry","fields":[{"name":"status","type":"int","field-id":0},
	{"name":"data_file","field-id":2,"type":{"type":"record","name":"r2","fields":[{"name":"content","type":"int","field-id":134},
	{"name":"file_path","type":"string","field-id":100},{"name":"file_format","type":"string","field-id":101},
	{"name":"partition","field-id":102,"type":{"type":"record","name":"r102","fields":[%s]}},
	{"name":"record_count","type":"long","field-id":103},{"name":"file_size_in_bytes","type":"long","field-id":104},%s,%s,%s,%s,%s,
	{"name":"equality_ids","field-id":135,"type":["null",{"type":"array","items":"int","element-id":136}]}]}}]}`
	bucketSchema = `{"name":"bucket","type":["null","int"],"field-id":1000}`
	listSchema   = `{"type":"record","name":"manifest_file","fields":[{"name":"manifest_path","type":"string","field-id":500},
	{"name":"manifest_length","type":"long","field-id":501},{"name":"partition_spec_id","type":"int","field-id":502},
	{"name":"content","type":"int","field-id":517},{"name":"sequence_number","type":"long","field-id":515},
	{"name":"min_sequence_number","type":"long","field-id":516},{"name":"added_snapshot_id","type":"long","field-id":503},
	{"name":"added_files_count","type":"int","field-id":504},{"name":"existing_files_count","type":"int","field-id":505},
	{"name":"deleted_files_count","type":"int","field-id":506},{"name":"added_rows_count","type":"long","field-id":512},
	{"name":"existing_rows_count","type":"long","field-id":513},{"name":"deleted_rows_count","type":"long","field-id":514}]}`

	statusAdded, equalityDeletes, deleteManifest = 1, 2, 1
)

// encoding is a schema, and its text with the ids.
type encoding struct {
	*avro.Schema
	text string
}

func newEncoding(text string) encoding { return encoding{avro.MustParse(text), text} }

func entryEncoding(partition string) encoding {
	byColumn := func(name string, id, key int, value string) string {
		return fmt.Sprintf(`{"name":%q,"field-id":%d,"type":{"type":"array","logicalType":"map","items":{"type":"record","name":"k%[3]d_v%[4]d",`+
			`"fields":[{"name":"key","type":"int","field-id":%[3]d},{"name":"value","type":%[5]q,"field-id":%[4]d}]}}}`, name, id, key, key+1, value)
	}
	return newEncoding(fmt.Sprintf(entrySchema, partition, byColumn("column_sizes", 108, 117, "long"), byColumn("value_counts", 109, 119, "long"),
		byColumn("null_value_counts", 110, 121, "long"), byColumn("lower_bounds", 125, 126, "bytes"), byColumn("upper_bounds", 128, 129, "bytes")))
}

type pair[T int64 | []byte] struct {
	Key   int `avro:"key"`
	Value T   `avro:"value"`
}

type entry struct {
	Status int `avro:"status"`
	File   struct {
		Content   int    `avro:"content"`
		Path      string `avro:"file_path"`
		Format    string `avro:"file_format"`
		Partition struct {
			Bucket *int `avro:"bucket"`
		} `avro:"partition"`
		Rows     int64          `avro:"record_count"`
		Bytes    int64          `avro:"file_size_in_bytes"`
		Sizes    []pair[int64]  `avro:"column_sizes"`
		Values   []pair[int64]  `avro:"value_counts"`
		Nulls    []pair[int64]  `avro:"null_value_counts"`
		Lower    []pair[[]byte] `avro:"lower_bounds"`
		Upper    []pair[[]byte] `avro:"upper_bounds"`
		Equality *[]int         `avro:"equality_ids"`
	} `avro:"data_file"`
}

type listed struct {
	Path          string `avro:"manifest_path"`
	Bytes         int64  `avro:"manifest_length"`
	Spec          int    `avro:"partition_spec_id"`
	Content       int    `avro:"content"`
	Sequence      int    `avro:"sequence_number"`
	LeastSequence int    `avro:"min_sequence_number"`
	Snapshot      int64  `avro:"added_snapshot_id"`
	Files         int    `avro:"added_files_count"`
	OldFiles      int    `avro:"existing_files_count"`
	DeletedFiles  int    `avro:"deleted_files_count"`
	Rows          int64  `avro:"added_rows_count"`
	OldRows       int64  `avro:"existing_rows_count"`
	DeletedRows   int64  `avro:"deleted_rows_count"`
}

// Manifest lists files of one kind, for the manifest that will lie at a URL.
func (t Table) Manifest(url string, files []File, deletes bool) (Manifest, []byte, error) {
	m, entries := Manifest{URL: url, Files: len(files), Deletes: deletes}, make([]entry, len(files))
	for i, file := range files {
		entries[i], m.Rows = t.entry(file, deletes), m.Rows+file.Rows
	}
	fields, err := json.Marshal(t.schema())
	spec, specErr := json.Marshal(t.partitionFields())
	header := map[string][]byte{"schema": fields, "partition-spec": spec, "partition-spec-id": []byte("0"), "content": []byte("data")}
	if deletes {
		header["content"] = []byte("deletes")
	}
	partition := bucketSchema
	if t.Key == 0 {
		partition = ""
	}
	data, encodeErr := encode(entryEncoding(partition), header, entries)
	m.Bytes = int64(len(data))
	return m, data, errors.Join(err, specErr, encodeErr)
}

func (t Table) entry(file File, deletes bool) entry {
	e := entry{Status: statusAdded}
	f := &e.File
	f.Path, f.Format, f.Rows, f.Bytes = file.URL, "PARQUET", file.Rows, file.Bytes
	if deletes {
		f.Content, f.Equality = equalityDeletes, &t.Identity
	}
	if file.Bucket != NullBucket {
		f.Partition.Bucket = &file.Bucket
	}
	for _, c := range file.Columns {
		f.Sizes, f.Values = append(f.Sizes, pair[int64]{c.ID, c.Bytes}), append(f.Values, pair[int64]{c.ID, file.Rows})
		if f.Nulls = append(f.Nulls, pair[int64]{c.ID, c.Nulls}); c.Lower != nil {
			f.Lower, f.Upper = append(f.Lower, pair[[]byte]{c.ID, c.Lower}), append(f.Upper, pair[[]byte]{c.ID, c.Upper})
		}
	}
	return e
}

func (s Snapshot) encode(id int64) ([]byte, error) {
	var list []listed
	for i, commit := range s {
		for _, m := range commit {
			item := listed{Path: m.URL, Bytes: m.Bytes, Sequence: i + 1, LeastSequence: i + 1, Snapshot: id, Files: m.Files, Rows: m.Rows}
			if m.Deletes {
				item.Content = deleteManifest
			}
			list = append(list, item)
		}
	}
	return encode(newEncoding(listSchema), map[string][]byte{}, list)
}

func encode[T entry | listed](as encoding, header map[string][]byte, records []T) ([]byte, error) {
	header["format-version"] = []byte(strconv.Itoa(formatVersion))
	var file bytes.Buffer
	w, err := ocf.NewWriter(&file, as.Schema, ocf.WithSchema(as.text), ocf.WithMetadata(header))
	if err != nil {
		return nil, err
	}
	for i := 0; i < len(records) && err == nil; i++ {
		err = w.Encode(&records[i])
	}
	err = errors.Join(err, w.Close())
	return file.Bytes(), err
}
