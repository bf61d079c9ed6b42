package encode

import (
	"encoding/binary"
	"fmt"

	"accelproxy/accelerator/duck"
	"accelproxy/internal/replica"
	"accelproxy/internal/wire"
)

// Rows writes rows whose columns have given types.
type Rows []ValueFunc

// ValueFunc appends a value that is not NULL.
type ValueFunc func(dst []byte, v *duck.Vector, row int) ([]byte, error)

// NewRows pairs each type with its encoding.
func NewRows(types []duck.Type, encodings []replica.Encoding) (Rows, error) {
	if len(types) != len(encodings) {
		return nil, fmt.Errorf("the result has %d columns, not %d", len(types), len(encodings))
	}
	rows := make(Rows, len(types))
	for i, t := range types {
		if encodings[i].Binary {
			rows[i] = binaryFunc(t, encodings[i].OID)
		} else {
			rows[i] = Text(t, encodings[i].OID)
		}
		if rows[i] == nil {
			return nil, fmt.Errorf("column %d has DuckDB type %d, which has no form in PostgreSQL", i+1, t.ID)
		}
	}
	return rows, nil
}

// Append adds one row as a DataRow. It fails on a value that PostgreSQL cannot hold.
func (r Rows) Append(batch *wire.Batch, columns []duck.Vector, row int) error {
	start := len(batch.Data)
	dst := append(batch.Data, 'D', 0, 0, 0, 0, byte(len(r)>>8), byte(len(r))) //nolint:gocritic // stored on success
	dst, err := r.AppendValues(dst, columns, row)
	if err != nil {
		return err
	}
	binary.BigEndian.PutUint32(dst[start+1:], uint32(len(dst)-start-1))
	batch.Data = dst
	batch.Rows++
	return nil
}

// AppendValues appends one row's values, each behind its length.
func (r Rows) AppendValues(dst []byte, columns []duck.Vector, row int) (_ []byte, err error) {
	for i, value := range r {
		dst = append(dst, 0xff, 0xff, 0xff, 0xff)
		if v := &columns[i]; v.Valid(row) {
			start := len(dst)
			if dst, err = value(dst, v, row); err != nil {
				return nil, err
			}
			binary.BigEndian.PutUint32(dst[start-4:], uint32(len(dst)-start))
		}
	}
	return dst, nil
}

func plain(dst []byte, v *duck.Vector, row int) ([]byte, error) {
	return append(dst, v.Bytes(row)...), nil
}

// null serves the type of a bare NULL, which has no other value.
func null(dst []byte, _ *duck.Vector, _ int) ([]byte, error) { return dst, nil }
