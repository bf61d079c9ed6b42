package sql

import (
	"testing"

	"github.com/stretchr/testify/require"

	"accelproxy/internal/testkit/e2e"
)

func TestEverydaySQL(t *testing.T) {
	proxy := serve(t, "edges.sql", "everyday-data.sql")
	play(t, proxy.Pair(t), "everyday.sql")
	for name, test := range map[string]func(*testing.T, e2e.Pair){"float digits": floatDigits, "prepared clock": preparedClock, "currency": currency} {
		t.Run(name, func(t *testing.T) { test(t, proxy.Pair(t)) })
	}
}

func floatDigits(t *testing.T, pair e2e.Pair) {
	for _, digits := range []string{"1", "0", "-8"} {
		pair.Both(t, "SET extra_float_digits = "+digits)
		pair.Accelerated(t, "SELECT f8 / 7, f4 / 3::float4, (f8 / 3)::text, ln(abs(f8)) * 1e9, concat(f8 / 9), to_jsonb(f8 / 7), percentile_cont(0.3) WITHIN GROUP (ORDER BY f8 / 7) FROM e GROUP BY id ORDER BY id")
		pair.Accelerated(t, "SELECT spot FROM sale ORDER BY id")
	}
	for _, sql := range []string{"SELECT count(*) FROM near", "SELECT (point(f8 / 7, 1))[0] * 1e9 FROM e ORDER BY id", "SELECT x * 1e9 FROM e, json_to_record(json_build_object('x', i4 / 7.0)) AS r (x float8) ORDER BY id"} {
		requireReason(t, "session_setting", pair.Same(t, sql))
	}
	pair.Both(t, "CREATE TEMP TABLE built AS SELECT sum(f8) / 7 AS x FROM e")
	pair.Both(t, "RESET extra_float_digits")
	pair.Same(t, "SELECT x + 0 FROM built")
}

// preparedClock requires that 'now' stays the moment at which the statement was prepared.
func preparedClock(t *testing.T, pair e2e.Pair) {
	const prepared = "SELECT max(timestamptz 'now') FROM sale"
	_, err := pair.Proxy.Exec(t.Context(), "PREPARE fixed AS "+prepared)
	require.NoError(t, err)
	require.Equal(t, text(t, e2e.Ask(t, pair.Proxy, 0, "EXECUTE fixed")), text(t, e2e.Ask(t, pair.Proxy, 0, "EXECUTE fixed")))
	require.NotEqual(t, text(t, e2e.Ask(t, pair.Proxy, 0, prepared)), text(t, e2e.Ask(t, pair.Proxy, 0, prepared)))
	require.Equal(t, "accelerator", e2e.Route(t, pair.Proxy))
}

// currency tries every locale that the server has.
func currency(t *testing.T, pair e2e.Pair) {
	for _, row := range e2e.Ask(t, pair.Source, 0, "SELECT DISTINCT collctype FROM pg_collation WHERE collctype ~ '^(C|(en_US|de_DE|ja_JP).utf8)$'").Rows {
		pair.Both(t, "SET lc_monetary = '"+*row[0]+"'")
		pair.Accelerated(t, "SELECT fee, sum(fee) OVER (ORDER BY fee DESC, id), fee::numeric AS n, fee > '5' FROM sale ORDER BY id")
	}
}
