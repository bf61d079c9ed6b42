package frontend

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	pg "github.com/pganalyze/pg_query_go/v6"

	"accelproxy/internal/sqltext"
	"accelproxy/internal/wire"
)

const (
	whyArguments = "an argument of EXECUTE is not a constant"
	whySettings  = "TimeZone, DateStyle or IntervalStyle has changed since its literals were read; prepare it again"

	// argumentsStatement gives back its parameters, so that PostgreSQL casts EXECUTE's arguments itself.
	argumentsStatement = ownName + "_arguments"
)

func newPrepared(statement Statement, sql []byte) *prepared {
	if statement == nil {
		return &prepared{}
	}
	return &prepared{Statement: statement, plain: isPlain(sql), literals: hasLiterals(sql)}
}

func hasLiterals(sql []byte) bool {
	for rest, found := sql, true; found; {
		if _, rest, found = bytes.Cut(rest, []byte{'$'}); len(rest) > 0 && (rest[0] < '0' || rest[0] > '9') {
			return true
		}
	}
	return bytes.IndexByte(sql, '\'') >= 0
}

// prepareStatement is SQL's PREPARE, whose names are the protocol's too.
type prepareStatement struct {
	observed
	state *backendState
	name  string
	inner nested
}

func (in *inspector) inspectPrepare(sql string) Statement {
	node := sqltext.ParseOne(sql).GetPrepareStmt()
	if node == nil {
		return nil
	}
	s := &prepareStatement{state: in.state, name: node.Name, inner: in.nest(sql, pg.Token_AS)}
	parsed := newPrepared(s.inner.Statement, []byte(s.inner.query))
	s.observed = func() {
		p := *parsed
		in.state.accepted(&p)
		in.state.names.settle(&pending{name: s.name, prepared: &p}, true)
	}
	return s
}

func (s *prepareStatement) SourceSQL() string { return s.inner.SourceSQL() }

func (s *prepareStatement) Intercept() bool {
	if s.state.names.preparing == nil {
		s.state.names.preparing = map[string]Statement{}
	}
	s.state.names.preparing[s.name] = s.inner.Statement
	return false
}

func (in *inspector) inspectDeallocate(sql []byte) Statement {
	name := sqltext.ParseOne(string(sql)).GetDeallocateStmt().GetName()
	if name == "" {
		return nil
	}
	return observed(func() { delete(in.state.names.statements.live, name) })
}

// executeStatement is SQL's EXECUTE.
type executeStatement struct {
	state     *backendState
	sql, name string
	// target is the statement that Intercept was last asked about.
	target Statement
}

func (in *inspector) inspectExecute(sql, afterKeyword []byte) Statement {
	s := &executeStatement{state: in.state, sql: string(sql)}
	// Short statements are executed this way too, so a plain name is read without the parser.
	word, _ := sqltext.FirstKeyword(afterKeyword)
	if len(word) > 0 && !slices.ContainsFunc(word, func(b byte) bool { return b >= 0x80 }) {
		s.name = strings.ToLower(identifier(word))
	} else {
		s.name = sqltext.ParseOne(s.sql).GetExecuteStmt().GetName()
	}
	if s.name == "" {
		return nil
	}
	return s
}

func (s *executeStatement) SourceSQL() string { return "" }

func (s *executeStatement) Intercept() bool {
	names := &s.state.names
	if s.target = names.preparing[s.name]; s.target == nil {
		if p := names.statements.latest([]byte(s.name)); p != nil {
			s.target = p.Statement
		}
	}
	return intercepts(s.target)
}

func (s *executeStatement) Declined(why string) error { return s.target.Declined(why) }

func (s *executeStatement) Relayed(elapsed time.Duration) {
	if s.target != nil {
		s.target.Relayed(elapsed)
	}
}

func (s *executeStatement) RelayFailed(elapsed time.Duration, err *pgconn.PgError) {
	if target, ok := s.target.(Failer); ok {
		target.RelayFailed(elapsed, err)
	}
}

func (s *executeStatement) Run(ctx context.Context, backend wire.Backend, call wire.Call) (Result, error) {
	var p *prepared
	var alike bool
	own(backend).locked(func() {
		if p = s.state.names.statements.live[s.name]; p != nil {
			alike = s.state.readsAlike(p) && s.state.parameters.scannable()
		}
	})
	node := sqltext.ParseOne(s.sql).GetExecuteStmt()
	switch {
	case p == nil || node.GetName() != s.name:
		return UseSource, nil
	case !alike:
		return UseSource, p.Declined(whySettings)
	case slices.ContainsFunc(node.Params, varies):
		return UseSource, p.Declined(whyArguments)
	}
	params, err := own(backend).bindArguments(s.name, s.sql)
	if err != nil {
		return UseSource, unlessRepeatable(err)
	}
	return p.Run(ctx, backend, wire.Call{Params: params, Fields: call.Fields})
}

// varies reports whether evaluating an argument a second time, on the source, could matter.
func varies(argument *pg.Node) bool {
	switch node := argument.Node.(type) {
	case *pg.Node_AConst:
		return false
	case *pg.Node_TypeCast:
		return varies(node.TypeCast.Arg)
	case *pg.Node_AArrayExpr:
		return slices.ContainsFunc(node.AArrayExpr.Elements, varies)
	}
	return true
}

// bindArguments evaluates EXECUTE's arguments, and has the backend plan its statement with them.
func (b *clientBackend) bindArguments(name, execute string) (params []wire.Param, err error) {
	x := &exchange{quiet: true}
	if err := b.roundTrip(x, func() { b.it.send(x, &pgproto3.Describe{ObjectType: 'S', Name: name}) }); err != nil {
		return nil, err
	}
	bind := &pgproto3.Bind{DestinationPortal: ownName, PreparedStatement: name, ParameterFormatCodes: []int16{pgproto3.BinaryFormat}}
	if len(x.types) > 0 {
		if bind.Parameters, err = b.evaluate(execute, x.types); err != nil {
			return nil, err
		}
	}
	for i, value := range bind.Parameters {
		params = append(params, wire.Param{OID: x.types[i], Binary: true, Value: value})
	}
	return params, b.roundTrip(x, func() { b.it.send(x, bind) })
}

func (b *clientBackend) evaluate(execute string, types []uint32) (values [][]byte, err error) {
	tree, err := sqltext.Parse(execute)
	if err != nil {
		return nil, err
	}
	tree.Stmts[0].Stmt.GetExecuteStmt().Name = argumentsStatement
	sql, err := pg.Deparse(tree)
	if err != nil {
		return nil, err
	}
	x, closeArguments := &exchange{quiet: true}, &pgproto3.Close{ObjectType: 'S', Name: argumentsStatement}
	err = b.roundTrip(x, func() {
		b.it.send(x, closeArguments, &pgproto3.Parse{Name: argumentsStatement, Query: "SELECT " + placeholders(0, len(types)), ParameterOIDs: types})
		b.execute(x, wire.Request{SQL: sql, Formats: []int16{pgproto3.BinaryFormat}})
		b.it.send(x, closeArguments)
	})
	if err != nil {
		return nil, err
	}
	for row := range x.results[0].All() {
		values = row
	}
	return values, nil
}

// placeholders lists count parameters, leaving out the first skip.
func placeholders(skip, count int) string {
	list := make([]string, count)
	for i := range list {
		list[i] = fmt.Sprint("$", skip+i+1)
	}
	return strings.Join(list, ",")
}
