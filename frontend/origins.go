package frontend

import (
	"bytes"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5/pgproto3"
)

// origins holds the columns of accelerated cursors, by name. A RowDescription says which table each column comes
// from, and the backend no longer knows.
type origins map[string][]pgproto3.FieldDescription

// add also forgets the cursors that no longer exist.
func (o *origins) add(name string, fields []pgproto3.FieldDescription, existing map[string]bool) {
	maps.DeleteFunc(*o, func(name string, _ []pgproto3.FieldDescription) bool { return !existing[name] })
	if !slices.ContainsFunc(fields, func(f pgproto3.FieldDescription) bool { return f.TableOID != 0 }) {
		return
	}
	if *o == nil {
		*o = origins{}
	}
	(*o)[name] = fields
}

// restore returns a RowDescription as the client's own cursor would have had it.
func (o origins) restore(message []byte, head *pending) []byte {
	name := head.name
	if fetch, ok := head.statement.(*fetchStatement); ok {
		name = fetch.cursorName()
	}
	var description pgproto3.RowDescription
	ours := func(got, want pgproto3.FieldDescription) bool {
		return got.TableOID == 0 && got.DataTypeOID == want.DataTypeOID && bytes.Equal(got.Name, want.Name)
	}
	if o[name] == nil || description.Decode(message[headerSize:]) != nil || !slices.EqualFunc(description.Fields, o[name], ours) {
		return message
	}
	for i, field := range o[name] {
		description.Fields[i].TableOID, description.Fields[i].TableAttributeNumber = field.TableOID, field.TableAttributeNumber
	}
	return encode(nil, &description)
}

// describedCursor names the cursor that the body of a Describe may be about, directly or by way of a FETCH.
func (n *names) describedCursor(body []byte) string {
	if len(n.origins) == 0 || len(body) < 2 {
		return ""
	}
	name := body[1 : len(body)-1]
	var source *prepared
	if body[0] == 'S' {
		source = n.statements.latest(name)
	} else if p := n.portals.latest(name); p != nil && p.source != nil {
		source = p.source
	} else {
		return identifier(name)
	}
	if source != nil {
		if fetch, ok := source.Statement.(*fetchStatement); ok {
			return fetch.cursorName()
		}
	}
	return ""
}
