package catalog

import (
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"accelproxy/eligibility"
	"accelproxy/eligibility/tree"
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
	t, err := one[tree.Type](&c.reader, typeByOIDSQL, fmt.Sprint(oid))
	c.types[oid] = t
	return t, err
}

// intern keeps a type, unless its OID has one.
func (c *Catalog) intern(t *tree.Type) {
	if c.types[t.OID] == nil {
		c.types[t.OID] = t
	}
}

// builtinNamed returns the built-in type that a name is sure to mean, if any.
func (c *Catalog) builtinNamed(name []string) *tree.Type {
	if len(name) == 1 && c.user.CatalogFirst || len(name) == 2 && name[0] == "pg_catalog" {
		return c.builtin.typesByName[name[len(name)-1]]
	}
	return nil
}

// TypeNamed resolves a type's name.
func (c *Catalog) TypeNamed(name []string) (*tree.Type, error) {
	if t := c.builtinNamed(name); t != nil {
		return t, nil
	}
	row, err := one[struct {
		tree.Type
		rivalry
	}](&c.reader, typeByNameSQL, pgx.Identifier(name).Sanitize())
	if err != nil {
		return nil, err
	}
	c.note(row.rivalry)
	c.intern(&row.Type)
	return c.Type(row.OID)
}

// Collation returns a collation. The same OID always gives the same pointer.
func (c *Catalog) Collation(oid uint32) (*tree.Collation, error) {
	if found := c.collations[oid]; found != nil || oid == 0 {
		return found, nil
	}
	return c.findCollation(collationByOIDSQL, fmt.Sprint(oid))
}

// CollationNamed resolves a collation's name.
func (c *Catalog) CollationNamed(name []string) (*tree.Collation, error) {
	return c.findCollation(collationByNameSQL, pgx.Identifier(name).Sanitize())
}

func (c *Catalog) findCollation(sql, key string) (*tree.Collation, error) {
	row, err := one[collationRow](&c.reader, sql, key)
	if err != nil {
		return nil, err
	}
	if c.note(row.rivalry); c.collations[row.OID] == nil {
		c.collations[row.OID] = row.collation()
	}
	return c.collations[row.OID], nil
}

type collationRow struct {
	tree.Collation
	rivalry
	Provider, Locale string
	Database         struct{ Datlocprovider, Datcollate string }
}

func (row *collationRow) collation() *tree.Collation {
	if row.Provider == "d" {
		row.Provider, row.Locale = row.Database.Datlocprovider, row.Database.Datcollate
	}
	libc := row.Provider == "c" || row.Provider == ""
	row.Bytewise = row.Provider == "b" || libc && slices.Contains([]string{"C", "POSIX"}, row.Locale)
	return &row.Collation
}
