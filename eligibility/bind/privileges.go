package bind

import (
	"slices"

	"accelproxy/eligibility/tree"
)

// access is one mention of a table or a view, with the role whose privileges count there.
type access struct {
	role     uint32
	relation *tree.Relation
	fields   []field
	tableOID *tree.Expr
}

// accessed notes a mention.
func (b *binder) accessed(rel *tree.Relation, r relation) relation {
	b.accesses = append(b.accesses, access{b.reader, rel, slices.Clone(r.fields), r.tableOID})
	return r
}

// called notes a function. PostgreSQL's plan has checked the built-in ones that the statement itself names.
func (b *binder) called(f *tree.Function) {
	need := tree.Privilege{Role: b.user(), Function: f.OID}
	if !f.Operator && (!f.Builtin || b.depth > 0) && !slices.Contains(b.calls, need) {
		b.calls = append(b.calls, need)
	}
}

// privileges lists what an analyzed query needs: as in PostgreSQL, every column that it names, used or not.
func (b *binder) privileges(root *tree.Select) []tree.Privilege {
	named := map[*tree.Column]bool{}
	tree.FindIn(root, func(e *tree.Expr) bool {
		named[e.Column] = true
		return false
	})
	needs := slices.Clone(b.calls)
	for _, a := range b.accesses {
		before := len(needs)
		for i, attribute := range a.relation.Attributes {
			if c := a.fields[i].expr.Column; c.Used || named[c] {
				needs = append(needs, tree.Privilege{Role: a.role, Relation: a.relation.OID, Column: attribute.Name})
			}
		}
		if a.tableOID != nil && a.tableOID.Column.Used {
			needs = append(needs, tree.Privilege{Role: a.role, Relation: a.relation.OID, Column: tree.TableOID})
		}
		if len(needs) == before {
			needs = append(needs, tree.Privilege{Role: a.role, Relation: a.relation.OID})
		}
	}
	return needs
}
