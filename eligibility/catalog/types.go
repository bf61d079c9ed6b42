package catalog

import (
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"accelproxy/eligibility"
	"accelproxy/eligibility/tree"
	"accelproxy/internal/wire"
)

func missing(names ...string) error {
	return eligibility.Refuse(eligibility.Unsupported, "%s is not in the catalog", strings.Join(names, " "))
}

// Type returns a type. The same OID always gives the same pointer.
func (c *Catalog) Type(oid uint32) (*tree.Type, error) {
	if t := c.builtin.types[oid]; t != nil {
		return t, nil
	}
	if t := c.types[oid]; t != nil {
		return t, nil
	}
	t, err := one[tree.Type](c.backend, typeByOIDSQL, fmt.Sprint(oid))
	c.types[oid] = t
	return t, err
}

// TypeNamed resolves a type's name.
func (c *Catalog) TypeNamed(name []string) (*tree.Type, error) {
	surelyBuiltin := len(name) == 1 && c.user.CatalogFirst || len(name) == 2 && name[0] == "pg_catalog"
	if t := c.builtin.typesByName[name[len(name)-1]]; t != nil && surelyBuiltin {
		return t, nil
	}
	t, err := one[tree.Type](c.backend, typeByNameSQL, pgx.Identifier(name).Sanitize())
	if err != nil {
		return nil, err
	}
	if c.types[t.OID] == nil {
		c.types[t.OID] = t
	}
	return c.Type(t.OID)
}

// Collation returns a collation. The same OID always gives the same pointer.
func (c *Catalog) Collation(oid uint32) (*tree.Collation, error) {
	if found := c.collations[oid]; found != nil || oid == 0 {
		return found, nil
	}
	found, err := loadCollation(c.backend, collationByOIDSQL, fmt.Sprint(oid))
	c.collations[oid] = found
	return found, err
}

// CollationNamed resolves a collation's name.
func (c *Catalog) CollationNamed(name []string) (*tree.Collation, error) {
	found, err := loadCollation(c.backend, collationByNameSQL, pgx.Identifier(name).Sanitize())
	if err != nil {
		return nil, err
	}
	if c.collations[found.OID] == nil {
		c.collations[found.OID] = found
	}
	return c.collations[found.OID], nil
}

func loadCollation(backend wire.Backend, sql, key string) (*tree.Collation, error) {
	row, err := one[struct {
		tree.Collation
		Provider, Locale string
		Database         struct{ Datlocprovider, Datcollate string }
	}](backend, sql, key)
	if err != nil {
		return nil, err
	}
	if row.Provider == "d" {
		row.Provider, row.Locale = row.Database.Datlocprovider, row.Database.Datcollate
	}
	libc := row.Provider == "c" || row.Provider == ""
	row.Bytewise = row.Provider == "b" || libc && slices.Contains([]string{"C", "POSIX"}, row.Locale)
	return &row.Collation, nil
}
