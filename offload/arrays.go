package offload

import (
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"

	"accelproxy/eligibility/tree"
	"accelproxy/internal/wire"
	"accelproxy/offload/ducksql"
)

// arrays gathers rows on their way to PostgreSQL, a column to an array.
type arrays []column

type column struct {
	wire.Array
	// typ is text for all that travel as text.
	typ *tree.Type
	// at is its place in a row.
	at int
}

// newArrays takes the columns at the given places, or else the first ones.
func newArrays(types []*tree.Type, places []int) arrays {
	a := make(arrays, len(types))
	for i, t := range types {
		if a[i].typ, a[i].at = t, i; ducksql.Format(t) == pgproto3.TextFormat {
			a[i].typ = tree.TextType
		}
		if places != nil {
			a[i].at = places[i]
		}
	}
	return a
}

func (a arrays) add(rows wire.Batch) {
	for row := range rows.All() {
		for i := range a {
			if c := &a[i]; c.typ == tree.TextType {
				c.AddText(row[c.at])
			} else {
				c.AddBinary(c.typ.OID, row[c.at])
			}
		}
	}
}

func (a arrays) size() (bytes int) {
	for i := range a {
		bytes += a[i].Size()
	}
	return bytes
}

// table is a FROM item with the columns a1, a2 and so on, and the secrets that it reads.
func (a arrays) table() (from string, secrets [][]byte) {
	var unnests, names []string
	for i := range a {
		unnests, names = append(unnests, "pg_catalog.unnest("+wire.Secret(i, a[i].typ.SQL+"[]")+")"), append(names, fmt.Sprint("a", i+1))
		secrets = append(secrets, a[i].Text())
	}
	return fmt.Sprintf("(SELECT %s) AS given(%s)", strings.Join(unnests, ", "), strings.Join(names, ", ")), secrets
}
