package control

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"accelproxy/frontend"
	"accelproxy/internal/wire"
)

// Procedure is a routine in the schema accel. Only an admin may call it, and a rollback does not undo it.
type Procedure struct {
	Name string
	// Params names the arguments. If Variadic is set, the last can be repeated.
	Params   []string
	Variadic bool
	// Run gets the arguments as text, and returns lines for the client.
	Run func(ctx context.Context, args []string) ([]string, error)
	// RunOn stands in for Run where the arguments are to be read in the caller's session.
	RunOn func(ctx context.Context, backend wire.Backend, args []string) ([]string, error)
}

func (p Procedure) String() string {
	params := strings.Join(p.Params, ", ")
	if p.Variadic {
		params += ", ..."
	}
	return fmt.Sprintf("%s.%s(%s)", schema, p.Name, params)
}

func (s *session) call(call *pg.FuncCall) frontend.Statement {
	if len(call.Funcname) != 2 || call.Funcname[0].GetString_().GetSval() != schema {
		return nil
	}
	name := call.Funcname[1].GetString_().GetSval()
	at := slices.IndexFunc(s.Procedures, func(p Procedure) bool { return p.Name == name })
	if at < 0 {
		return nil
	}
	procedure := s.Procedures[at]
	if slices.ContainsFunc(call.Args, func(arg *pg.Node) bool { return arg.GetNamedArgExpr() != nil }) {
		return refused("SELECT", wire.Errorf(notSupported, "arguments go by position; use CALL %s", procedure))
	}
	arguments, err := argumentsSQL(call.Args)
	if err != nil {
		return nil
	}
	// The arguments stay in the text, so that the backend describes their parameters.
	sourceSQL := "SELECT NULL::pg_catalog.text AS result FROM (" + arguments + ") a"
	if n := len(procedure.Params); len(call.Args) < n || len(call.Args) > n && !procedure.Variadic {
		return refused(sourceSQL, wire.Errorf(undefinedFunction, "wrong number of arguments; use CALL %s", procedure))
	}
	return &statement{sourceSQL: sourceSQL, tag: "CALL", run: func(ctx context.Context, backend wire.Backend, call wire.Call) (wire.Batch, error) {
		lines, err := s.perform(ctx, backend, procedure, arguments, call.Params)
		if err != nil {
			return wire.Batch{}, err
		}
		result, err := json.Marshal(append([]string{}, lines...))
		if err != nil {
			return wire.Batch{}, err
		}
		return answer(backend, call, wire.Request{SQL: "SELECT pg_catalog.json_array_elements_text(" + jsonArgument(1) + ")", Params: []wire.Param{jsonParam(result)}})
	}}
}

// argumentsSQL is a query that evaluates the arguments into one array of text.
func argumentsSQL(args []*pg.Node) (string, error) {
	tree := template("SELECT ARRAY[]::pg_catalog.text[] AS args")
	array := selectOf(tree).TargetList[0].GetResTarget().Val.GetTypeCast().Arg.GetAArrayExpr()
	for _, arg := range args {
		cast := selectOf(template("SELECT NULL::pg_catalog.text")).TargetList[0].GetResTarget().Val
		cast.GetTypeCast().Arg = arg
		array.Elements = append(array.Elements, cast)
	}
	return pg.Deparse(tree)
}

func (s *session) perform(ctx context.Context, backend wire.Backend, p Procedure, arguments string, params []wire.Param) ([]string, error) {
	viewer, err := s.Authorize(backend, "procedure "+schema+"."+p.Name)
	if err != nil {
		return nil, err
	}
	found, err := ask[struct{ Args []string }](backend, arguments, params...)
	if err != nil {
		return nil, err
	}
	if len(found) != 1 || slices.Contains(found[0].Args, "") {
		return nil, wire.Errorf(invalidValue, "each argument of %s must be one value, neither NULL nor empty", p)
	}
	var lines []string
	if p.RunOn != nil {
		lines, err = p.RunOn(ctx, backend, found[0].Args)
	} else {
		lines, err = p.Run(ctx, found[0].Args)
	}
	s.Logger.Info("procedure called", "procedure", p.Name, "role", viewer.Role, "succeeded", err == nil)
	return lines, err
}
