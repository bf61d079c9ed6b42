// Package tree is a query with every name, type, cast, overload and collation resolved. It is all that
// a printer sees.
//
// Once the binder has returned a Query, nothing changes it or the catalog's objects in it, so any number of
// executions can share it. A rewrite returns another: see Query.Clone and Expr.Replace.
package tree

import (
	"slices"

	"github.com/jackc/pgx/v5/pgtype"
)

// Type is a row of pg_type.
type Type struct {
	OID uint32
	// SQL is the quoted, qualified name. Builtin is the bare name of one of PostgreSQL's own types, else "".
	SQL, Builtin string
	// Category is typcategory and Kind is typtype.
	Category, Kind string
	Preferred      bool
	// Element is set for an array, Array for a type that has one, Base and BaseMod for a domain.
	Element, Array, Base uint32
	BaseMod              int32
	// Subtype, Range and Multirange are set for a range and for its multirange.
	Subtype, Range, Multirange uint32
	// Collation is the default collation, or 0 if the type has none.
	Collation uint32
	// Labels are an enum's values, in order.
	Labels []string
}

// These stand for PostgreSQL's own types where there is no catalog to ask.
var (
	TextType        = builtinType(pgtype.TextOID, "text")
	Int8Type        = builtinType(pgtype.Int8OID, "int8")
	Float8Type      = builtinType(pgtype.Float8OID, "float8")
	TimestampType   = builtinType(pgtype.TimestampOID, "timestamp")
	TimestamptzType = builtinType(pgtype.TimestamptzOID, "timestamptz")
	BoolType        = builtinType(pgtype.BoolOID, "bool")
	NumericType     = builtinType(pgtype.NumericOID, "numeric")
	MoneyType       = builtinType(790, "money")
	DateType        = builtinType(pgtype.DateOID, "date")
)

func builtinType(oid uint32, name string) *Type {
	return &Type{OID: oid, SQL: "pg_catalog." + name, Builtin: name}
}

// Is reports whether the type is one of these built-in types.
func (t *Type) Is(names ...string) bool {
	for _, name := range names {
		if t.Builtin == name {
			return true
		}
	}
	return false
}

// IsEnum reports whether the type is an enum.
func (t *Type) IsEnum() bool { return t.Kind == "e" }

// IsPseudo reports whether the type is a placeholder such as anyelement or record.
func (t *Type) IsPseudo() bool { return t.Kind == "p" }

// Collation is a row of pg_collation.
type Collation struct {
	OID           uint32
	SQL           string
	Deterministic bool
	// Bytewise collations order text as memcmp does.
	Bytewise bool
}

// DefaultCollation is the OID of the database's collation.
const DefaultCollation = 100

// Function is a row of pg_proc, or an operator with the function behind it.
type Function struct {
	OID          uint32
	Schema, Name string
	Operator     bool
	Builtin      bool
	// Kind is prokind and Volatility is provolatile.
	Kind, Volatility string
	Params           []uint32
	ParamNames       []string
	Defaults         int
	// Variadic is the element type of a variadic parameter.
	Variadic   uint32
	Result     uint32
	ReturnsSet bool
	// Outputs are the OUT parameters.
	Outputs []Output
}

// Output is an OUT parameter.
type Output struct {
	Name string
	Type uint32
}

// Relation is a table or a view as the client's session sees it.
type Relation struct {
	OID, Owner   uint32
	Schema, Name string
	// Kind is relkind.
	Kind       string
	System     bool
	Attributes []Attribute
	// Leaves hold the rows: the table itself, its partitions, or its heirs.
	Leaves []Leaf
	// HasPolicies is relrowsecurity, and PoliciesApply says whether they bind the session's role.
	HasPolicies, PoliciesApply bool
	// Definition is a view's, and Invoker is its option security_invoker.
	Definition string
	Invoker    bool
}

// Readable reports whether the session's role may select every column.
func (r *Relation) Readable() bool {
	return !slices.ContainsFunc(r.Attributes, func(a Attribute) bool { return !a.Readable })
}

// Attribute is a relation's column.
type Attribute struct {
	Name            string
	Type, Collation uint32
	Mod             int32
	// Readable says whether the session's role may select it.
	Readable bool
	// Virtual is the expression of a generated column that is not stored.
	Virtual string
}

// TableOID is the one system column that a Table gives, as the last of its Relation's Attributes.
const TableOID = "tableoid"

// Leaf is a table that holds rows.
type Leaf struct {
	OID         uint32
	Name        string
	Fingerprint string
	// Numbers gives each column's attnum, which may differ from the parent's.
	Numbers map[string]int16
}
