package catalog

import (
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"accelproxy/eligibility"
	"accelproxy/eligibility/tree"
	"accelproxy/internal/wire"
)

type relationRow struct {
	tree.Relation
	Options     []string
	Children    []uint32
	Fingerprint string
	Columns     []struct {
		tree.Attribute
		Number int16
	}
}

// Relation resolves the name of a table or a view.
func (c *Catalog) Relation(name []string) (*tree.Relation, error) {
	quoted := pgx.Identifier(name).Sanitize()
	if found := c.relations[quoted]; found != nil {
		return found, nil
	}
	row, err := one[relationRow](c.backend, relationByNameSQL, quoted)
	if err != nil {
		return nil, err
	}
	r := &row.Relation
	for _, column := range row.Columns {
		r.Attributes = append(r.Attributes, column.Attribute)
	}
	r.Invoker, r.Barrier = row.option("security_invoker"), row.option("security_barrier")
	// A view's constants come back as text, and outside ISO style a zone is an ambiguous abbreviation.
	if strings.Contains(r.Definition, "with time zone") && !strings.HasPrefix(c.backend.Parameter("DateStyle"), "ISO") {
		return nil, eligibility.Refuse(eligibility.Setting, "view %s needs DateStyle ISO", r.Name)
	}
	if r.Kind != "v" && !r.System {
		if r.Leaves, err = c.leaves(row); err != nil {
			return nil, err
		}
	}
	c.relations[quoted] = r
	return r, nil
}

// option reads a boolean reloption, which keeps the spelling that its author used.
func (r *relationRow) option(name string) bool {
	for _, option := range r.Options {
		if value, ok := strings.CutPrefix(strings.ToLower(option), name+"="); ok {
			return value == "on" || strings.IndexAny(value, "ty1") == 0
		}
	}
	return false
}

// leaves walks down from a table, one round trip for each level of partitions or heirs.
func (c *Catalog) leaves(root *relationRow) ([]tree.Leaf, error) {
	var leaves []tree.Leaf
	seen := map[uint32]bool{}
	for level := []*relationRow{root}; ; {
		var next []wire.Request
		for _, row := range level {
			switch row.Kind {
			case "r", "m":
				leaf := tree.Leaf{OID: row.OID, Name: row.Schema + "." + row.Name, Fingerprint: row.Fingerprint, Numbers: map[string]int16{}}
				for _, column := range row.Columns {
					leaf.Numbers[column.Name] = column.Number
				}
				leaves = append(leaves, leaf)
			case "p":
			default:
				return nil, eligibility.Refuse(eligibility.NotAccelerated, "%s.%s is not an ordinary table", row.Schema, row.Name)
			}
			for _, child := range row.Children {
				if !seen[child] {
					seen[child] = true
					next = append(next, lookup(relationByOIDSQL, fmt.Sprint(child)))
				}
			}
		}
		if len(next) == 0 {
			return leaves, nil
		}
		var err error
		if level, err = fetch[relationRow](c.backend, next...); err != nil {
			return nil, err
		}
	}
}
