package wire_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"accelproxy/internal/direct"
	"accelproxy/internal/scratch"
	"accelproxy/internal/testkit/pgtest"
	"accelproxy/internal/wire"
)

func TestSecretArraysComeBackAsTheyWereAndAreNotLogged(t *testing.T) {
	db := pgtest.Own(t, scratch.Options{Settings: map[string]string{"log_statement": "all", "log_min_duration_statement": "0"}})
	db.Exec(t, "SELECT")
	conn := db.Connect(t)
	backend := direct.Backend(t.Context(), conn)
	for typ, values := range map[string]string{
		"bool": "t,f", "int2": "-32768,7", "int4": "-2147483648,0", "int8": "9223372036854775807,-1",
		"float4": "-0,1e-45,3.4028235e38,NaN,-NaN,-inf,0.1", "float8": "-0,5e-324,NaN,-NaN,inf,0.1",
		"uuid": "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", "time": "00:00,24:00,12:34:56.000007",
		"date":        "infinity,-infinity,0001-01-01,0001-12-31 BC,4713-01-01 BC,5874897-12-31,0044-03-02",
		"timestamp":   "infinity,-infinity,1999-12-31 23:59:59.999999,0005-02-29 01:02:03.04 BC,294276-12-31 23:59:59",
		"timestamptz": "infinity,1883-01-02 03:04:05.6+01,2024-11-03 05:30+00",
		"interval":    "0,-1 mon,-1 mon +2 days -00:00:00.000001,1 day -25:00,178000000 years,100000:00",
		"text":        `"","NULL"," a,b ","\"\\{}",é`,
	} {
		sent, err := backend.Exec(wire.Request{SQL: "RESET ALL"},
			wire.Request{SQL: "SELECT unnest($1::" + typ + "[])", Params: []wire.Param{{Value: []byte("{NULL," + values + "}")}}, Formats: []int16{1}},
			wire.Request{SQL: "SET DateStyle = 'German, DMY'"}, wire.Request{SQL: "SET IntervalStyle = sql_standard"},
			wire.Request{SQL: "SET TimeZone = 'America/New_York'"})
		require.NoError(t, err, typ)
		oid := pgtest.Value[uint32](t, conn, "SELECT $1::regtype::oid", typ)
		var array wire.Array
		for row := range sent[1].All() {
			if typ == "text" {
				array.AddText(row[0])
			} else {
				array.AddBinary(oid, row[0])
			}
		}
		back, err := backend.Exec(wire.Request{SQL: "SELECT unnest(" + wire.Secret(0, typ+"[]") + ")", Secrets: [][]byte{array.Text()}, Formats: []int16{1}})
		require.NoError(t, err, "%s", array.Text())
		require.Equal(t, sent[1], back[0], "%s", array.Text())
	}
	require.Contains(t, db.Server.Log(), "a0eebc99-9c0b", "a parameter is logged")
	require.NotContains(t, db.Server.Log(), "a0eebc999c0b", "a secret is not")
}
