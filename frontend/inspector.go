package frontend

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	pg "github.com/pganalyze/pg_query_go/v6"

	"accelproxy/internal/sqltext"
	"accelproxy/internal/wire"
)

// inspector reads a client's statements and shows them to its Session. Inspecting changes nothing in the state.
type inspector struct {
	session Session
	state   *backendState
	// aside is set while it works off the loop, and the connection reads nothing.
	aside bool
}

// inspection is what the router made of a Query or a Parse.
type inspection struct {
	// script is set for a Query of several statements, and statement for any other message. Both can be nil.
	script    *script
	statement Statement
	// prepared is the statement of a Parse.
	prepared *prepared
}

func (in *inspector) inspectMessage(kind byte, sql []byte) (found inspection) {
	if kind == 'Q' && several(sql) {
		return inspection{script: in.inspectScript(sql)}
	}
	if found.statement = in.inspect(sql); kind == 'P' && found.statement != nil {
		found.prepared = newPrepared(found.statement, sql)
	}
	return found
}

// inspect shows the Session a statement, or the query inside one.
func (in *inspector) inspect(sql []byte) Statement {
	word, rest := sqltext.FirstKeyword(sql)
	switch is := sqltext.Is; {
	case is(word, "execute"):
		return in.inspectExecute(sql, rest)
	case is(word, "fetch"), is(word, "move"):
		return in.inspectFetch(string(sql))
	case is(word, "close"):
		return in.inspectClose(sql)
	case is(word, "deallocate"):
		return in.inspectDeallocate(sql)
	case is(word, "declare"):
		return in.inspectDeclare(string(sql))
	case is(word, "prepare"):
		return in.inspectPrepare(string(sql))
	case is(word, "reset"):
		return in.inspectReset(sql, rest)
	case is(word, "copy"):
		return in.inspectCopy(string(sql))
	}
	return in.session.Inspect(sql)
}

func beginsWith(sql []byte, keywords []string) bool {
	word, _ := sqltext.FirstKeyword(sql)
	return slices.ContainsFunc(keywords, func(keyword string) bool { return sqltext.Is(word, keyword) })
}

// nested is a statement around a query, which it cuts its text at.
type nested struct {
	// Statement is the query's, or nil.
	Statement
	before, query, after string
}

// nest inspects the query that follows the first opening token: up to its match if that is a bracket, else to the end.
func (in *inspector) nest(sql string, opening pg.Token) nested {
	tokens, _ := sqltext.Scan(sql)
	at := slices.IndexFunc(tokens, func(t *pg.ScanToken) bool { return t.Token == opening })
	if at < 0 || !in.state.parameters.scannable() {
		return nested{}
	}
	from, to := int(tokens[at].End), len(sql)
	for depth := 0; opening == pg.Token_ASCII_40 && at < len(tokens) && to == len(sql); at++ {
		switch tokens[at].Token {
		case pg.Token_ASCII_40:
			depth++
		case pg.Token_ASCII_41:
			if depth--; depth == 0 {
				to = int(tokens[at].Start)
			}
		}
	}
	n := nested{in.session.Inspect([]byte(sql[from:to])), sql[:from], sql[from:to], sql[to:]}
	if n.Statement != nil && n.Statement.SourceSQL() != "" {
		n.query = " " + n.Statement.SourceSQL() + "\n"
	}
	return n
}

func (n nested) SourceSQL() string {
	if n.Statement == nil || n.Statement.SourceSQL() == "" {
		return ""
	}
	return n.before + n.query + n.after
}

// unlessRepeatable drops an error that the source will give again, in its own words, without waiting all over again.
func unlessRepeatable(err error) error {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok &&
		refusal.Code != queryCanceled && refusal.Code != lockNotAvailable && refusal.Code != deadlockDetected {
		return nil
	}
	return err
}

// ofTheData reports an error that a row causes: a data exception or a cardinality violation.
func ofTheData(err error) bool {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	return ok && (strings.HasPrefix(refusal.Code, "22") || strings.HasPrefix(refusal.Code, "21"))
}

// observed is a statement that the source runs, and whose success changes what the proxy remembers.
type observed func()

func (observed) SourceSQL() string                                            { return "" }
func (observed) Intercept() bool                                              { return false }
func (observed) Run(context.Context, wire.Backend, wire.Call) (Result, error) { return UseSource, nil }
func (observed) Declined(string) error                                        { return nil }
func (o observed) Relayed(time.Duration)                                      { o() }

// noRows is an answer that ends at once, with io.EOF or with an error.
type noRows struct {
	tag string
	end error
}

func (r noRows) Next(context.Context, wire.Backend) (wire.Batch, error) { return wire.Batch{}, r.end }
func (r noRows) Tag() string                                            { return r.tag }
func (noRows) Close()                                                   {}
