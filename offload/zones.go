package offload

import (
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"accelproxy/frontend"
)

// A zone is tabulated from 1970 to 2050, by the day: PostgreSQL too takes it that no two changes are closer.
const (
	secondsPerDay = 86_400
	tabulatedDays = 29_220
	// zoneLife is how long a table is trusted, since the source's zone files may be updated.
	zoneLife  = 10 * time.Minute
	mostZones = 256
)

type zones struct {
	mutex  sync.Mutex
	since  time.Time
	tables map[string]string
}

func (z *zones) get(key string) (string, bool) {
	z.mutex.Lock()
	defer z.mutex.Unlock()
	if time.Since(z.since) > zoneLife || len(z.tables) > mostZones {
		z.since, z.tables = time.Now(), map[string]string{}
	}
	table, ok := z.tables[key]
	return table, ok
}

func (z *zones) put(key, table string) {
	z.mutex.Lock()
	defer z.mutex.Unlock()
	z.tables[key] = table
}

// Offsets finds the days on which a conversion's offset changes, and halves each down to the second.
func (s *source) Offsets(convert func(string) string, fromUTC bool) (string, error) {
	moment := "pg_catalog.to_timestamp(s)"
	if !fromUTC {
		moment = "pg_catalog.timezone(INTERVAL '0', " + moment + ")"
	}
	offset := "pg_catalog.float8mi(pg_catalog.date_part('epoch', " + convert(moment) + "), s)"
	if table, ok := s.zones.get(s.zoneKey + offset); ok {
		return table, nil
	}
	days := make([]int64, tabulatedDays+1)
	for i := range days {
		days[i] = int64(i) * secondsPerDay
	}
	daily, err := s.offsetsAt(offset, days)
	if err != nil {
		return "", err
	}
	// Each change lies after its low and no later than low+width.
	var lows, before, after []int64
	for i := range tabulatedDays {
		if daily[i] != daily[i+1] {
			lows, before, after = append(lows, days[i]), append(before, daily[i]), append(after, daily[i+1])
		}
	}
	for width := int64(1 << 16); width > 0 && lows != nil; width /= 2 {
		middles := make([]int64, len(lows))
		for i, low := range lows {
			middles[i] = low + width
		}
		found, err := s.offsetsAt(offset, middles)
		if err != nil {
			return "", err
		}
		for i := range lows {
			if found[i] == before[i] {
				lows[i] = middles[i]
			}
		}
	}
	var table strings.Builder
	fmt.Fprintf(&table, "0:%d", daily[0])
	for i, low := range lows {
		fmt.Fprintf(&table, ",%d:%d", low+1, after[i])
	}
	fmt.Fprintf(&table, ",%d:", days[tabulatedDays]+1)
	s.zones.put(s.zoneKey+offset, table.String())
	return table.String(), nil
}

func (s *source) offsetsAt(offset string, seconds []int64) ([]int64, error) {
	list := frontend.Param{OID: pgtype.TextOID, Value: []byte(strings.Trim(fmt.Sprint(seconds), "[]"))}
	batch, err := s.exec(frontend.Request{
		SQL:    "SELECT " + offset + " FROM pg_catalog.unnest(pg_catalog.string_to_array($1, ' ')::pg_catalog.float8[]) AS s",
		Params: []frontend.Param{list},
	})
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
