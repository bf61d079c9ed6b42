package validate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"
)

const (
	bucketCount = 1 << 16
	// mostNamed is how many differing rows of a table are reported, and mostKept how many are held to find them.
	mostNamed = 20
	mostKept  = 200_000
	// shownValue is the length at which a key's value is cut.
	shownValue = 60
)

// diff finds differing rows without sorting or holding a table. The first pass sums the rows' hashes into buckets
// by key, and the second keeps the rows of a few buckets whose sums differ.
type diff struct {
	columns []column
	// key has the indexes of the key's columns, or of all where there is none.
	key     []int
	buckets []bucket
	chosen  map[uint64]bool
	kept    map[uint64]*keyed
	values  [][]byte
	buffer  []byte
}

type bucket struct {
	rows  int
	delta uint64
}

// keyed is what each side has under one key: how many rows, and a hash for each column.
type keyed struct {
	name   string
	rows   [2]int
	hashes [2][]uint64
}

func newDiff(columns []column) *diff {
	d := &diff{columns: columns, buckets: make([]bucket, bucketCount), chosen: map[uint64]bool{}, kept: map[uint64]*keyed{}}
	keyless := !slices.ContainsFunc(columns, func(c column) bool { return c.Key })
	for i, c := range columns {
		if c.Key || keyless {
			d.key = append(d.key, i)
		}
	}
	return d
}

func (d *diff) keyHash(row [][]byte) uint64 {
	d.values = d.values[:0]
	for _, i := range d.key {
		d.values = append(d.values, row[i])
	}
	return hashOf(&d.buffer, d.values)
}

func (d *diff) sum(side int, row [][]byte) {
	b, hash := &d.buckets[d.keyHash(row)%bucketCount], hashOf(&d.buffer, row)
	if b.rows++; side == inCopy {
		hash = -hash
	}
	b.delta += hash
}

// narrow chooses the buckets for the second pass, and returns how many differ.
func (d *diff) narrow() (differing int) {
	rows := 0
	for i, b := range d.buckets {
		if b.delta == 0 {
			continue
		}
		if differing++; len(d.chosen) < mostNamed && (rows == 0 || rows+b.rows <= mostKept) {
			d.chosen[uint64(i)], rows = true, rows+b.rows
		}
	}
	return differing
}

func (d *diff) collect(side int, row [][]byte) {
	key := d.keyHash(row)
	if !d.chosen[key%bucketCount] {
		return
	}
	k := d.kept[key]
	if k == nil {
		k = &keyed{name: d.name(row), hashes: [2][]uint64{make([]uint64, len(row)), make([]uint64, len(row))}}
		d.kept[key] = k
	}
	k.rows[side]++
	for i, value := range row {
		if value != nil {
			k.hashes[side][i] += xxhash.Sum64(value)
		}
	}
}

func (d *diff) name(row [][]byte) string {
	var parts []string
	for _, i := range d.key {
		value := "NULL"
		if row[i] != nil {
			value = fmt.Sprintf("%.*s", shownValue, row[i])
		}
		parts = append(parts, d.columns[i].Name+"="+value)
	}
	return strings.Join(parts, ", ")
}

func (d *diff) differences() (lines []string) {
	for _, k := range d.kept {
		var columns []string
		for i, c := range d.columns {
			if k.hashes[inSource][i] != k.hashes[inCopy][i] {
				columns = append(columns, c.Name)
			}
		}
		switch {
		case k.rows[inCopy] == 0:
			lines = append(lines, k.name+": missing from the copy")
		case k.rows[inSource] == 0:
			lines = append(lines, k.name+": only in the copy")
		case k.rows[inSource] != k.rows[inCopy]:
			lines = append(lines, fmt.Sprintf("%s: %d on the source, %d in the copy", k.name, k.rows[inSource], k.rows[inCopy]))
		case columns != nil:
			lines = append(lines, k.name+": differs in "+strings.Join(columns, ", "))
		}
	}
	slices.Sort(lines)
	return lines
}
