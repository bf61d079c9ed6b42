package accelerator_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/stretchr/testify/require"

	"accelproxy/internal/replica"
	"accelproxy/internal/wire"
)

var timestamps = list("timestamp", `infinity,-infinity,epoch,4714-11-24 00:00 BC,0001-12-31 23:59:59.999999 BC,0001-01-01,`+
	`1969-12-31 23:59:59.5,2000-01-01,2024-02-29 12:00:00.00012,294246-12-31 23:59:59`) +
	random("timestamp '2000-01-01' + (random() - 0.3) * interval '7000000 days'")

// samples gives values of each kind, under the name of their type in PostgreSQL.
var samples = []struct {
	kind           replica.Kind
	typeName, rows string
}{
	{replica.Boolean, "bool", list("bool", "t,f")},
	{replica.Smallint, "int2", list("int2", "0,-1,32767,-32768")},
	{replica.Integer, "int4", list("int4", "0,-1,2147483647,-2147483648")},
	{replica.Bigint, "int8", list("int8", "0,-1,9223372036854775807,-9223372036854775808")},
	{replica.Float, "float4", list("float4", "0,-0,NaN,Infinity,-Infinity,1e-4,9.9999e-5,999999.94,1e6,1e-45,3.4028235e38") +
		random("((random() - 0.5) * 10 ^ (i % 70 - 35))::float4") + random("((i % 97 + 1) * 10 ^ (i % 23))::float4") +
		random("(random() * 1e9)::float4") + " UNION ALL SELECT (2::float8 ^ i)::float4 FROM generate_series(-149, 127) i"},
	{replica.Double, "float8", list("float8", "0,-0,NaN,Infinity,-Infinity,1e-4,9.9e-5,999999999999999.9,1e15,1e23,5e-324") +
		random("(random() - 0.5) * 10 ^ (i % 600 - 300)") + random("((i % 997 + 1) || 'e' || i % 29)::float8") +
		random("random() * 10 ^ (i % 6 + 14)") + " UNION ALL SELECT 2::float8 ^ i FROM generate_series(-1074, 1023) i"},
	{replica.Date, "date", list("date", "infinity,-infinity,epoch,4714-11-24 BC,0001-12-31 BC,0001-01-01,2000-02-29,5874897-12-31") +
		random("date '2000-01-01' + ((random() - 0.3) * 7e6)::int")},
	{replica.Time, "time", list("time", "00:00,24:00,23:59:59.999999,01:02:03.04")},
	{replica.Timestamp, "timestamp", timestamps},
	{replica.Timestamp, "timestamptz", timestamps},
	{replica.Interval, "interval", list("interval", "0,1 year,-1 year,1 mon -1 day,-1 day +00:00:01,-00:00:00.5,2500000000 hours,-178000000 years") +
		random("make_interval(0, i % 29 - 14, 0, i % 5 - 2, i % 7 * 50 - 150, 0, i % 3 * random())")},
	{replica.UUID, "uuid", list("uuid", "00000000-0000-0000-0000-000000000000") + random("md5(i::text)::uuid")},
	{replica.Varchar, "text", list("text", `"",a,twelve bytes,thirteen byte,"ß''😀"`)},
}

// Values go to the node as answers to ask_, and come back both as results and as arguments.
func TestEveryKindKeepsItsBytes(t *testing.T) {
	o := newOracle(t)
	for _, sample := range samples {
		t.Run(sample.typeName, func(t *testing.T) {
			table := "sample_" + sample.typeName
			o.load(t, table, "SELECT v::"+sample.typeName+" FROM ("+sample.rows+") s(v)")
			onSource := "SELECT v FROM " + table + " ORDER BY id"
			sent, _ := o.ask(t, onSource, true)
			var values [][]byte
			for row := range sent.All() {
				values = append(values, row[0])
			}
			snapshot := pin(t, o.node)
			function := "ask_" + strings.ToLower(string(sample.kind))
			fetch := fmt.Sprintf("%s(%d, 1, id)", function, snapshot.Handle())
			ask := func(call int, arguments wire.Batch) (answers wire.Batch, err error) {
				if call == 2 {
					return arguments, nil
				}
				for row := range arguments.All() {
					answers.Append(values[int(row[0][2])<<8+int(row[0][3])-1])
				}
				return answers, nil
			}
			for _, expression := range []string{fetch, fmt.Sprintf("%s(%d, 2, %s)", function, snapshot.Handle(), fetch)} {
				for _, binary := range []bool{false, true} {
					want, columns := o.ask(t, onSource, binary)
					got, err := read(t.Context(), snapshot, replica.Query{SQL: "SELECT " + expression + " FROM " + table + " ORDER BY id", Columns: columns, Ask: ask})
					require.NoError(t, err)
					requireSameRows(t, want, got, expression)
				}
			}
		})
	}
}

// The round trip above would hide a mistake that both directions share.
func TestDuckDBsOwnValues(t *testing.T) {
	o := newOracle(t)
	for _, sql := range []string{
		`SELECT '2024-02-29'::date, 'infinity'::date, '-infinity'::date, '1900-01-02 03:04:05.6'::timestamp, '-infinity'::timestamp`,
		`SELECT '12:34:56.7'::time, '1 year 2 months -3 days 4 hours'::interval, 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'::uuid`,
		`SELECT true, 1.5::float4, 'ab'::bytea, NULL`,
	} {
		o.same(t, sql, sql)
	}
	o.same(t, `SELECT '{"a": 1}'::jsonb`, `SELECT '{"a": 1}'`)
}

func TestDecimals(t *testing.T) {
	o := newOracle(t)
	for _, size := range [][2]int{{4, 0}, {4, 4}, {9, 3}, {18, 5}, {19, 0}, {38, 0}, {38, 10}, {38, 38}} {
		table, width, scale := fmt.Sprintf("decimal_%d_%d", size[0], size[1]), size[0], size[1]
		o.load(t, table, fmt.Sprintf(`SELECT (sign * (digits || 'e-%d')::numeric)::numeric(%d, %[1]d) FROM generate_series(1, %[2]d) n,
			unnest(ARRAY['0', repeat('9', n), rpad('1', n, '0'), left(repeat('1234567', 6), n)]) digits, unnest('{1,-1}'::int[]) sign`, scale, width))
		o.same(t, "SELECT v, v FROM "+table+" ORDER BY id",
			fmt.Sprintf("SELECT d, num_text('.', d) FROM (SELECT id, v::DECIMAL(%d, %d) AS d FROM %s) ORDER BY id", width, scale, table))
	}
	o.same(t, "SELECT -170141183460469231731687303715884105728", "SELECT '-170141183460469231731687303715884105728'::HUGEINT")
}

func TestValuesBeyondPostgreSQLAreDataErrors(t *testing.T) {
	o := newOracle(t)
	for _, sql := range []string{"SELECT DATE '1970-01-01' - 2440589", "SELECT TIMESTAMP '2000-01-01' - INTERVAL 7000 YEARS", "SELECT 'one'"} {
		_, err := run(t.Context(), o.node, replica.Query{SQL: sql, Columns: []replica.Encoding{{Binary: true, OID: pgtype.NumericOID}}})
		requireRefusal(t, err, replica.DataError)
	}
}
