package catalog

import (
	"slices"

	"accelproxy/eligibility/tree"
	"accelproxy/internal/wire"
)

type routineKey struct {
	schema, name string
	operator     bool
}

type routineRow struct {
	tree.Function
	Modes    []string
	AllTypes []uint32
	Visible  bool
	Xmin     uint32
}

func (r *routineRow) function() *tree.Function {
	names := r.ParamNames
	if len(r.Modes) > 0 {
		r.ParamNames = nil
	}
	for i, mode := range r.Modes {
		name := ""
		if i < len(names) {
			name = names[i]
		}
		if mode == "o" || mode == "t" || mode == "b" {
			r.Outputs = append(r.Outputs, tree.Output{Name: name, Type: r.AllTypes[i]})
		}
		if mode != "o" && mode != "t" {
			r.ParamNames = append(r.ParamNames, name)
		}
	}
	return &r.Function
}

func loadRoutines(r *reader, sql string) (map[string][]*tree.Function, error) {
	rows, err := fetch[routineRow](r, wire.Request{SQL: sql})
	byName := map[string][]*tree.Function{}
	for _, row := range rows {
		byName[row.Name] = append(byName[row.Name], row.function())
	}
	return byName, err
}

func (c *Catalog) mayBeUsers(function string) bool {
	return len(c.user.Functions) == listedFunctions || slices.Contains(c.user.Functions, function)
}

// Routines returns the functions or operators that a name may mean. An empty schema is the search path.
func (c *Catalog) Routines(schema, name string, operator bool) ([]*tree.Function, error) {
	c.routineNames[name] = true
	builtin, sql := c.builtin.functions[name], userFunctionsSQL
	anyUserMade := c.mayBeUsers(name)
	if operator {
		builtin, sql, anyUserMade = c.builtin.operators[name], userOperatorsSQL, c.user.Operators
	}
	if schema != "" && schema != "pg_catalog" {
		builtin = nil
	}
	if !anyUserMade {
		return builtin, nil
	}
	key := routineKey{schema, name, operator}
	if found, ok := c.routines[key]; ok {
		return found, nil
	}
	rows, err := fetch[routineRow](&c.reader, lookup(sql, name))
	found := slices.Clone(builtin)
	for _, row := range rows {
		if schema == "" && row.Visible || schema == row.Schema {
			// It is visible, so a built-in with its signature is not.
			found = slices.DeleteFunc(found, func(f *tree.Function) bool { return slices.Equal(f.Params, row.Params) })
			found = append(found, row.function())
			c.note(rivalry{row.Xmin, len(builtin)+len(rows) > 1})
		}
	}
	c.routines[key] = found
	return found, err
}
