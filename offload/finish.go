package offload

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"

	"accelproxy/eligibility"
	"accelproxy/eligibility/tree"
	"accelproxy/internal/replica"
	"accelproxy/internal/wire"
	"accelproxy/offload/ducksql"
)

// finish turns DuckDB's rows into the client's. The node writes most columns in their final bytes.
// PostgreSQL prints the rest: those that depend on the session, and types that only it knows.
type finish struct {
	encodings []replica.Encoding
	columns   []int
	types     []*tree.Type
	formats   []int16
	sql       string
}

func planFinish(plan *ducksql.Plan, fields []pgproto3.FieldDescription, parameter func(string) string) (*finish, error) {
	types := plan.Columns
	if len(types) != len(fields) {
		return nil, eligibility.Refuse(eligibility.Unsupported, "the result has %d columns, not %d", len(fields), len(types))
	}
	f := &finish{}
	var items []string
	for i, t := range types {
		if t.OID != fields[i].DataTypeOID {
			return nil, eligibility.Refuse(eligibility.Unsupported, "column %d is not of type %s", i+1, t.SQL)
		}
		binary := fields[i].Format == pgproto3.BinaryFormat
		if binary && plan.Slices && t.Element != 0 {
			return nil, eligibility.Refuse(eligibility.Unsupported, "a slice of an array in the binary format")
		}
		if nodeWrites(t, binary, parameter) {
			f.encodings = append(f.encodings, replica.Encoding{Binary: binary, OID: t.OID})
			continue
		}
		f.encodings = append(f.encodings, replica.Encoding{Binary: ducksql.Format(t) == pgproto3.BinaryFormat})
		f.columns, f.types, f.formats = append(f.columns, i), append(f.types, t), append(f.formats, fields[i].Format)
		items = append(items, fmt.Sprintf("a%d::%s", len(f.columns), t.SQL))
	}
	f.sql = strings.Join(items, ", ")
	return f, nil
}

func nodeWrites(t *tree.Type, binary bool, parameter func(string) string) bool {
	if !binary {
		return ducksql.NodePrints(t, parameter)
	}
	return ducksql.KindOf(t) != replica.Varchar || t.IsEnum() || t.Is("text", "varchar", "bpchar", "name", "json", "jsonb", "numeric")
}

func (f *finish) apply(s *source, batch wire.Batch) (wire.Batch, error) {
	if f.columns == nil || batch.Rows == 0 {
		return batch, nil
	}
	for i, t := range f.types {
		if f.formats[i] == pgproto3.BinaryFormat && ducksql.LosesNaN(t) && bytes.Contains(batch.Data, []byte("NaN")) {
			return wire.Batch{}, eligibility.Refuse(eligibility.DataError, "an array holds NaN")
		}
	}
	printed, err := s.over(f.sql, f.formats, f.types, f.columns, batch)
	if err != nil {
		return wire.Batch{}, err
	}
	merged := wire.Batch{Data: make([]byte, 0, len(batch.Data)+len(printed.Data))}
	for row := range batch.All() {
		var one wire.Batch
		one, printed = printed.Cut(1)
		for values := range one.All() {
			for i, column := range f.columns {
				row[column] = values[i]
			}
		}
		merged.Append(row...)
	}
	return merged, nil
}
