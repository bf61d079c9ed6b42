package groom

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	capi "github.com/duckdb/duckdb-go-bindings"

	"accelproxy/accelerator/duck"
	"accelproxy/internal/replica"
)

const (
	// maxKeys keys of gridBits bits each fill a position on the curve.
	maxKeys, gridBits = 4, 8
	// sampleRows place the grid's lines, so that each stripe holds as many rows whatever the values' spread.
	sampleRows = 16 << gridBits << 2
)

// curve gives DuckDB the function that sorts rows along a Hilbert curve. One table is groomed at a time.
type curve struct {
	name string
	// lines has, for each key, the sort keys at which its stripes start.
	lines atomic.Pointer[[][][]byte]
}

// curves numbers the functions, since the databases of a node share one set of names.
var curves atomic.Int64

func (c *curve) function() duck.Function {
	c.name = fmt.Sprint("curve_position_", curves.Add(1))
	return duck.Function{Name: c.name, Parameters: []capi.Type{capi.TypeBlob}, Variadic: true, Result: capi.TypeUInteger, Call: c.call}
}

func (c *curve) call(in duck.Chunk, out *duck.Vector) error {
	lines := c.lines.Load()
	if lines == nil || len(*lines) != len(in.Columns) {
		return errors.New("no table with these keys is being groomed")
	}
	cell := make([]uint32, len(*lines))
	for row := range in.Rows {
		for i, starts := range *lines {
			stripe, _ := slices.BinarySearchFunc(starts, in.Columns[i].Bytes(row), bytes.Compare)
			cell[i] = uint32(stripe)
		}
		*duck.At[uint32](out, row) = hilbert(cell)
	}
	return nil
}

// ordering returns the clause that sorts a table by its keys.
func (c *curve) ordering(ctx context.Context, conn *duck.Conn, name string, keys []int16) (string, error) {
	switch len(keys) {
	case 0:
		return "", nil
	case 1:
		return "ORDER BY " + replica.ColumnName(keys[0]), nil
	}
	// A sort key is bytes that compare as the value does, whatever its type. Without the empty string,
	// DuckDB would give a short one as an integer.
	var columns, sortKeys []string
	for i, key := range keys {
		columns = append(columns, replica.ColumnName(key))
		sortKeys = append(sortKeys, fmt.Sprintf("create_sort_key(%s, 'ASC NULLS LAST', '', 'ASC NULLS LAST')", columns[i]))
	}
	lines, err := gridLines(ctx, conn, fmt.Sprintf("SELECT %s FROM (SELECT %s FROM %s USING SAMPLE %d ROWS)",
		strings.Join(sortKeys, ", "), strings.Join(columns, ", "), name, sampleRows))
	c.lines.Store(&lines)
	return "ORDER BY " + c.name + "(" + strings.Join(sortKeys, ", ") + ")", err
}

func gridLines(ctx context.Context, conn *duck.Conn, sampleSQL string) ([][][]byte, error) {
	rows, err := conn.Select(ctx, sampleSQL)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	if slices.ContainsFunc(rows.Types, func(t duck.Type) bool { return t.ID != capi.TypeBlob }) {
		return nil, errors.New("a sort key is not a BLOB")
	}
	samples := make([][][]byte, len(rows.Types))
	for {
		chunk, err := rows.Next(ctx)
		if err != nil {
			return nil, err
		} else if chunk.Rows == 0 {
			break
		}
		for i := range samples {
			for row := range chunk.Rows {
				samples[i] = append(samples[i], bytes.Clone(chunk.Columns[i].Bytes(row)))
			}
		}
	}
	lines := make([][][]byte, len(samples))
	for i, sample := range samples {
		slices.SortFunc(sample, bytes.Compare)
		for stripe := 1; stripe < 1<<gridBits && len(sample) > 0; stripe++ {
			lines[i] = append(lines[i], sample[stripe*len(sample)>>gridBits])
		}
	}
	return lines, nil
}

// hilbert gives a cell's position on the curve, by Skilling's method. It overwrites the cell.
func hilbert(cell []uint32) (position uint32) {
	// Undo the turns and reflections of each finer level. The bits are random, so masks beat branches.
	for bit := gridBits - 1; bit > 0; bit-- {
		below := uint32(1)<<bit - 1
		for i := range cell {
			set := -(cell[i] >> bit & 1)
			exchange := (cell[0] ^ cell[i]) & below &^ set
			cell[0] ^= below&set | exchange
			cell[i] ^= exchange
		}
	}
	// The interleaved bits are now the position's Gray code.
	for bit := gridBits - 1; bit >= 0; bit-- {
		for _, coordinate := range cell {
			position = position<<1 | (coordinate>>bit^position)&1
		}
	}
	return position
}
