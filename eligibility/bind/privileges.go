package bind

import "accelproxy/eligibility/tree"

// access is one mention of a table or a view, with the role whose privileges count there.
type access struct {
	role     uint32
	relation *tree.Relation
	fields   []field
}

// accessed notes a mention. Within a view it is the owner's, unless the view is security_invoker.
func (b *binder) accessed(rel *tree.Relation, r relation) relation {
	a := access{relation: rel, fields: append([]field(nil), r.fields...)}
	if b.view != nil && !b.view.Invoker {
		a.role = b.view.Owner
	}
	b.accesses = append(b.accesses, a)
	return r
}

// privileges lists what an analyzed query needs.
func (b *binder) privileges() (needs []tree.Privilege) {
	for _, a := range b.accesses {
		before := len(needs)
		for i, attribute := range a.relation.Attributes {
			if c := a.fields[i].expr.Column; c == nil || c.Used {
				needs = append(needs, tree.Privilege{Role: a.role, Relation: a.relation.OID, Column: attribute.Name})
			}
		}
		if len(needs) == before {
			needs = append(needs, tree.Privilege{Role: a.role, Relation: a.relation.OID})
		}
	}
	return needs
}
