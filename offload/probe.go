package offload

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"accelproxy/eligibility"
	"accelproxy/internal/settings"
	"accelproxy/internal/wire"
)

// probe is the state of the client's backend as a query begins.
type probe struct {
	raw settings.Raw
	// fence is past every commit that came before the query.
	fence   uint64
	timeout time.Duration
	// zoneKey names the settings on which time zone conversions depend.
	zoneKey string
	jit     bool
	// obstacle is why nothing can be accelerated now.
	obstacle *eligibility.Refusal
}

// requirements are the settings under which a query means what the binder takes it to mean, and values come
// back as they were sent.
var requirements = []struct {
	name   string
	reason eligibility.Reason
	good   []string
}{
	{"transaction_isolation", eligibility.Transaction, []string{"read committed", "read uncommitted"}},
	{"client_encoding", eligibility.Setting, []string{"UTF8"}},
	{"server_encoding", eligibility.Setting, []string{"UTF8"}},
	{"standard_conforming_strings", eligibility.Setting, []string{"on"}},
	{"transform_null_equals", eligibility.Setting, []string{"off"}},
	{"array_nulls", eligibility.Setting, []string{"on"}},
	{"extra_float_digits", eligibility.Setting, []string{"1", "2", "3"}},
}

const fenceSQL = "CASE WHEN NOT pg_catalog.pg_is_in_recovery() THEN pg_catalog.pg_wal_lsn_diff(pg_catalog.pg_current_wal_insert_lsn(), '0/0') END"

var probeSQL = func() string {
	items := []string{
		"pg_catalog.pg_current_xact_id_if_assigned() IS NOT NULL",
		fenceSQL,
	}
	names := append([]string{"statement_timeout", "timezone_abbreviations", "jit"}, settings.Names[:]...)
	for _, r := range requirements {
		names = append(names, r.name)
	}
	return "SELECT " + strings.Join(items, ", ") + ", " + currentSettings(names)
}()

func currentSettings(names []string) string {
	return "pg_catalog.current_setting('" + strings.Join(names, "', true), pg_catalog.current_setting('") + "', true)"
}

func runProbe(backend wire.Backend) (p probe, err error) {
	batches, err := backend.Exec(wire.Request{SQL: probeSQL, Keep: true})
	if err != nil {
		return p, err
	}
	for row := range batches[0].All() {
		next := func() (text string) {
			text, row = string(row[0]), row[1:]
			return text
		}
		if next() == "t" {
			p.obstacle = eligibility.Refuse(eligibility.Transaction, "the transaction has written")
		}
		if p.fence, err = strconv.ParseUint(next(), 10, 64); err != nil {
			p.obstacle = eligibility.Refuse(eligibility.NoAccelerator, "the source is a standby")
		}
		p.timeout, p.zoneKey = milliseconds(next()), next()+" "+backend.Parameter("TimeZone")
		p.jit = next() == "on"
		for i := range p.raw {
			p.raw[i] = next()
		}
		for _, r := range requirements {
			if value := next(); !slices.Contains(r.good, value) {
				p.obstacle = eligibility.Refuse(r.reason, "%s is %s", r.name, value)
			}
		}
	}
	return p, nil
}

var timeUnits = map[string]time.Duration{"ms": time.Millisecond, "s": time.Second, "min": time.Minute, "h": time.Hour, "d": 24 * time.Hour}

// milliseconds reads a time setting as SHOW prints it.
func milliseconds(shown string) time.Duration {
	unit := strings.TrimLeft(shown, "0123456789")
	count, _ := strconv.Atoi(strings.TrimSuffix(shown, unit))
	return time.Duration(count) * timeUnits[unit]
}
