// Package iceberg writes the part of Apache Iceberg's format 2 that Trino needs to read a table: manifests, metadata
// with one snapshot, and rows of the JDBC catalog. A library would double the time of the build.
package iceberg

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/google/uuid"
)

const (
	formatVersion = 2
	// bucketField is the id of the one partition field.
	bucketField = 1000
)

// Field is a column.
type Field struct {
	ID       int    `json:"id"`
	Name     string `json:"name"`
	Type     string `json:"type"`
	Required bool   `json:"required"`
}

// Table is a table's definition.
type Table struct {
	Fields []Field
	// Identity has the ids of the fields by which rows are deleted.
	Identity []int
	// Key is the id of the field that is hashed into Buckets, or zero.
	Key, Buckets int
}

type schema struct {
	Type   string  `json:"type"`
	ID     int     `json:"schema-id"`
	Fields []Field `json:"fields"`
}

type partitionField struct {
	Source    int    `json:"source-id"`
	ID        int    `json:"field-id"`
	Name      string `json:"name"`
	Transform string `json:"transform"`
}

type partitionSpec struct {
	ID     int              `json:"spec-id"`
	Fields []partitionField `json:"fields"`
}

type sortOrder struct {
	ID     int      `json:"order-id"`
	Fields []string `json:"fields"`
}

type snapshot struct {
	ID       int64             `json:"snapshot-id"`
	Sequence int               `json:"sequence-number"`
	Millis   int64             `json:"timestamp-ms"`
	Summary  map[string]string `json:"summary"`
	List     string            `json:"manifest-list"`
	Schema   int               `json:"schema-id"`
}

type metadata struct {
	Format        int             `json:"format-version"`
	UUID          string          `json:"table-uuid"`
	Location      string          `json:"location"`
	LastSequence  int             `json:"last-sequence-number"`
	Millis        int64           `json:"last-updated-ms"`
	LastColumn    int             `json:"last-column-id"`
	Schemas       []schema        `json:"schemas"`
	Schema        int             `json:"current-schema-id"`
	Specs         []partitionSpec `json:"partition-specs"`
	Spec          int             `json:"default-spec-id"`
	LastPartition int             `json:"last-partition-id"`
	Orders        []sortOrder     `json:"sort-orders"`
	Order         int             `json:"default-sort-order-id"`
	Snapshots     []snapshot      `json:"snapshots"`
	Snapshot      int64           `json:"current-snapshot-id"`
}

func (t Table) schema() schema { return schema{Type: "struct", Fields: t.Fields} }

func (t Table) partitionFields() []partitionField {
	if t.Key == 0 {
		return []partitionField{}
	}
	return []partitionField{{t.Key, bucketField, "bucket", fmt.Sprintf("bucket[%d]", t.Buckets)}}
}

// Snapshot is the manifests of a table's commits, oldest first. A commit's deletes apply to the rows of earlier ones.
type Snapshot [][]Manifest

// Encode gives a snapshot's manifest list, and the table's metadata for when that list lies at listURL.
func (t Table) Encode(s Snapshot, location, listURL string) (list, metadataJSON []byte, err error) {
	id, now := rand.Int64(), time.Now().UnixMilli()
	if list, err = s.encode(id); err != nil {
		return nil, nil, err
	}
	var rows, deletes int64
	for _, m := range slices.Concat(s...) {
		if m.Deletes {
			deletes += m.Rows
		} else {
			rows += m.Rows
		}
	}
	summary := map[string]string{"operation": "overwrite", "total-records": strconv.FormatInt(rows, 10),
		"total-equality-deletes": strconv.FormatInt(deletes, 10), "total-position-deletes": "0"}
	metadataJSON, err = json.Marshal(metadata{
		Format: formatVersion, UUID: uuid.NewSHA1(uuid.NameSpaceURL, []byte(location)).String(), Location: location, LastSequence: len(s), Millis: now,
		LastColumn: slices.MaxFunc(t.Fields, func(a, b Field) int { return a.ID - b.ID }).ID, Schemas: []schema{t.schema()},
		Specs: []partitionSpec{{Fields: t.partitionFields()}}, LastPartition: bucketField, Orders: []sortOrder{{Fields: []string{}}},
		Snapshots: []snapshot{{ID: id, Sequence: len(s), Millis: now, Summary: summary, List: listURL}}, Snapshot: id,
	})
	return list, metadataJSON, err
}
