package catalog

import (
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"accelproxy/eligibility"
	"accelproxy/eligibility/tree"
)

type relationRow struct {
	tree.Relation
	rivalry
	Options     []string
	HasHeirs    bool
	Fingerprint string
	Columns     []struct {
		tree.Attribute
		Number int16
		// Types are the user's types that it is made of, which saves asking.
		Types []*tree.Type
	}
}

// Relation resolves the name of a table or a view.
func (c *Catalog) Relation(name []string) (*tree.Relation, error) {
	quoted := pgx.Identifier(name).Sanitize()
	if found := c.relations[quoted]; found != nil {
		return found, nil
	}
	row, err := one[relationRow](&c.reader, relationSQL, quoted)
	if err != nil {
		return nil, err
	}
	r := &row.Relation
	if len(name) == 1 {
		c.note(row.rivalry)
	}
	for _, column := range row.Columns {
		r.Attributes = append(r.Attributes, column.Attribute)
		if column.Virtual != "" {
			if err := c.readBack("column "+column.Name, "SELECT ", column.Virtual); err != nil {
				return nil, err
			}
		}
		for _, t := range column.Types {
			c.intern(t)
		}
	}
	r.Invoker = row.option("security_invoker")
	if r.Kind == "v" && !r.System {
		err = c.readBack("view "+r.Name, "", r.Definition)
	} else if !r.System {
		r.Leaves, err = c.leaves(row)
	}
	if err != nil {
		return nil, err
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

type leafRow struct {
	tree.Leaf
	Kind string
}

func (c *Catalog) leaves(root *relationRow) (leaves []tree.Leaf, err error) {
	self := &leafRow{tree.Leaf{OID: root.OID, Name: root.Schema + "." + root.Name, Fingerprint: root.Fingerprint, Numbers: map[string]int16{}}, root.Kind}
	for _, column := range root.Columns {
		self.Numbers[column.Name] = column.Number
	}
	var heirs []*leafRow
	if root.HasHeirs {
		if heirs, err = fetch[leafRow](&c.reader, lookup(heirsSQL, fmt.Sprint(root.OID))); err != nil {
			return nil, err
		}
	}
	for _, row := range append([]*leafRow{self}, heirs...) {
		switch c.heirs = append(c.heirs, row.OID); row.Kind {
		case "r", "m":
			leaves = append(leaves, row.Leaf)
		case "p":
		default:
			return nil, eligibility.Refuse(eligibility.NotAccelerated, "%s is not an ordinary table", row.Name)
		}
	}
	return leaves, nil
}
