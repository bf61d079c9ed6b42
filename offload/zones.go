package offload

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/jackc/pgx/v5/pgtype"

	"accelproxy/internal/wire"
)

// A zone is tabulated from 1970 to 2050, in strides of 48 hours: PostgreSQL too takes it that no two changes
// are closer.
const (
	stride    = 2 * 86_400
	tabulated = 14_610 * stride
	// zoneLife is how long a table is trusted, since the source's zone files may be updated.
	zoneLife  = 10 * time.Minute
	mostZones = 256
)

// zones holds tables of offsets, by their settings and conversion.
type zones = *lru.Cache[string, zoneTable]

type zoneTable struct {
	steps string
	made  time.Time
}

func newZones() zones {
	z, _ := lru.New[string, zoneTable](mostZones)
	return z
}

// halveSQL moves each of some seconds up to the last one at which an offset, given as an expression of s, is still the same.
const halveSQL = `WITH RECURSIVE halves(low, width, before) AS (
  SELECT s, 131072::pg_catalog.float8, %[1]s FROM pg_catalog.unnest(pg_catalog.string_to_array($1, ' ')::pg_catalog.float8[]) AS s
  UNION ALL SELECT CASE WHEN pg_catalog.float8eq(%[1]s, before) THEN s ELSE low END, pg_catalog.float8div(width, 2), before
  FROM halves, pg_catalog.float8pl(low, width) AS s WHERE pg_catalog.float8ge(width, 1))
SELECT low FROM halves WHERE pg_catalog.float8lt(width, 1) ORDER BY low`

// Offsets finds the strides in which a conversion's offset changes, and halves each down to the second.
func (s *source) Offsets(convert func(string) string, fromUTC bool) (string, error) {
	moment := "pg_catalog.to_timestamp(s)"
	if !fromUTC {
		moment = "pg_catalog.timezone(INTERVAL '0', " + moment + ")"
	}
	offset := "pg_catalog.float8mi(pg_catalog.date_part('epoch', " + convert(moment) + "), s)"
	if table, ok := s.zones.Get(s.zoneKey + offset); ok && time.Since(table.made) < zoneLife {
		return table.steps, nil
	}
	// Each change lies after its low and no later than low+width.
	changes, err := s.numbers(fmt.Sprintf("SELECT pg_catalog.unnest(ARRAY[low, o, next]) FROM (SELECT s AS low, o, pg_catalog.lead(o) OVER () AS next "+
		"FROM (SELECT s, %s AS o FROM (SELECT pg_catalog.generate_series(0::pg_catalog.int8, %d, %d)::pg_catalog.float8 AS s) AS t OFFSET 0) AS t) AS t "+
		"WHERE low OPERATOR(pg_catalog.=) 0 OR o OPERATOR(pg_catalog.<>) next", offset, tabulated, stride))
	if err != nil {
		return "", err
	}
	var lows, after []int64
	for change := range slices.Chunk(changes, 3) {
		if change[1] != change[2] {
			lows, after = append(lows, change[0]), append(after, change[2])
		}
	}
	if lows != nil {
		lows, err = s.numbers(fmt.Sprintf(halveSQL, offset), wire.Param{OID: pgtype.TextOID, Value: []byte(strings.Trim(fmt.Sprint(lows), "[]"))})
		if err != nil {
			return "", err
		}
	}
	var table strings.Builder
	fmt.Fprintf(&table, "0:%d", changes[1])
	for i, low := range lows {
		fmt.Fprintf(&table, ",%d:%d", low+1, after[i])
	}
	fmt.Fprintf(&table, ",%d:", tabulated+1)
	s.zones.Add(s.zoneKey+offset, zoneTable{table.String(), time.Now()})
	return table.String(), nil
}

func (s *source) numbers(sql string, params ...wire.Param) ([]int64, error) {
	batch, err := s.exec(wire.Request{SQL: sql, Params: params})
	var offsets []int64
	for row := range batch.All() {
		n, err := strconv.ParseInt(string(row[0]), 10, 64)
		if err != nil {
			return nil, fmt.Errorf("reading a time zone's offset: %w", err)
		}
		offsets = append(offsets, n)
	}
	return offsets, err
}
