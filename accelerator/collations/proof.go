package collations

import (
	"cmp"
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"accelproxy/internal/collation"
	"accelproxy/internal/replica"
)

// The columns of pg_collation and pg_database vary by version, so they are read as JSON. Every locale of the C
// library has the library's version, but for C and its kin, which report none.
const describeSQL = `SELECT format('%s.%I', c.collnamespace::regnamespace, c.collname), to_jsonb(c) || to_jsonb(d) || jsonb_build_object(
  'Libc', (SELECT pg_collation_actual_version(oid) FROM pg_collation WHERE collprovider = 'c' AND collversion IS NOT NULL LIMIT 1),
  'Version', CASE WHEN c.collprovider = 'i' THEN pg_collation_actual_version(c.oid) END)
FROM pg_collation c, pg_database d WHERE c.oid = $1 AND d.datname = current_database()`

type description struct {
	Collprovider, Collcollate, Collctype, Colliculocale, Colllocale, Collicurules string
	Datlocprovider, Datcollate, Datctype, Daticulocale, Datlocale, Daticurules    string
	Libc, Version                                                                 string
}

func prove(ctx context.Context, conn *pgx.Conn, oid uint32) (name string, proof replica.Proof, err error) {
	var d description
	if err = conn.QueryRow(ctx, describeSQL, oid).Scan(&name, &d); err != nil {
		return name, proof, err
	}
	spec, icuLocale, rules := collation.Spec{Provider: d.Collprovider, Version: d.Libc, Collate: d.Collcollate, Ctype: d.Collctype},
		cmp.Or(d.Colllocale, d.Colliculocale, d.Collcollate), d.Collicurules
	if spec.Provider == "d" {
		spec.Provider, spec.Collate, spec.Ctype = cmp.Or(d.Datlocprovider, "c"), d.Datcollate, d.Datctype
		icuLocale, rules = cmp.Or(d.Datlocale, d.Daticulocale), d.Daticurules
	}
	if spec.Provider == "i" {
		if d.Version == "" {
			err = conn.QueryRow(ctx, "SELECT pg_database_collation_actual_version(oid) FROM pg_database WHERE datname = current_database()").Scan(&d.Version)
		}
		spec = collation.Spec{Provider: "i", Version: d.Version, Collate: icuLocale}
	}
	if err == nil && rules != "" {
		err = errors.New("it has rules of its own")
	}
	if err == nil {
		proof, err = selfTest(ctx, conn, name, spec)
	}
	return name, proof, err
}

func selfTest(ctx context.Context, conn *pgx.Conn, name string, spec collation.Spec) (replica.Proof, error) {
	proof := replica.Proof{Spec: spec.String()}
	own, err := collation.Open(proof.Spec)
	if err == nil {
		err = conn.QueryRow(ctx, collation.SelfTestSQL(name)).Scan(&proof.Digest)
	}
	if err == nil && proof.Digest != own.Digest() {
		err = errors.New("the self-test gives another result here than on the source")
	}
	return proof, err
}
