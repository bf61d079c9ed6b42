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

// inspect shows the Session a statement, or the query inside one.
func (c *conn) inspect(sql []byte) Statement {
	word, rest := sqltext.FirstKeyword(sql)
	switch is := sqltext.Is; {
	case is(word, "execute"):
		return c.inspectExecute(sql, rest)
	case is(word, "fetch"), is(word, "move"):
		return c.inspectFetch(string(sql))
	case is(word, "close"):
		return c.inspectClose(sql)
	case is(word, "deallocate"):
		return c.inspectDeallocate(sql)
	case is(word, "declare"):
		return c.inspectDeclare(string(sql))
	case is(word, "prepare"):
		return c.inspectPrepare(string(sql))
	case is(word, "copy"):
		return c.inspectCopy(string(sql))
	}
	return c.session.Inspect(sql)
}

// clientOnlyEncodings can have a quote or a backslash as the second byte of a character.
var clientOnlyEncodings = []string{"SJIS", "SHIFT_JIS_2004", "BIG5", "GBK", "UHC", "GB18030", "JOHAB"}

// scannable reports whether our scanner finds the same tokens as the backend's.
func (c *conn) scannable() bool {
	return c.parameters["standard_conforming_strings"] == "on" && !slices.Contains(clientOnlyEncodings, c.parameters["client_encoding"])
}

func beginsWith(sql []byte, keywords []string) bool {
	word, _ := sqltext.FirstKeyword(sql)
	return slices.ContainsFunc(keywords, func(keyword string) bool { return sqltext.Is(word, keyword) })
}

// parseOne returns nil unless the text is one valid statement.
func parseOne(sql string) *pg.Node {
	tree, err := sqltext.Parse(sql)
	if err != nil || len(tree.Stmts) != 1 {
		return nil
	}
	return tree.Stmts[0].Stmt
}

// nested is a statement around a query, which it cuts its text at.
type nested struct {
	// Statement is the query's, or nil.
	Statement
	before, query, after string
}

// nest inspects the query that follows the first opening token: up to its match if that is a bracket, else to the end.
func (c *conn) nest(sql string, opening pg.Token) nested {
	tokens, _ := sqltext.Scan(sql)
	at := slices.IndexFunc(tokens, func(t *pg.ScanToken) bool { return t.Token == opening })
	if at < 0 || !c.scannable() {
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
	n := nested{c.session.Inspect([]byte(sql[from:to])), sql[:from], sql[from:to], sql[to:]}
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

func (observed) SourceSQL() string                                          { return "" }
func (observed) Intercept() bool                                            { return false }
func (observed) Run(context.Context, wire.Backend, wire.Call) (Rows, error) { return nil, nil }
func (observed) Declined(string) error                                      { return nil }
func (o observed) Relayed(time.Duration)                                    { o() }

// noRows is an answer that ends at once, with io.EOF or with an error.
type noRows struct {
	tag string
	end error
}

func (r noRows) Next(context.Context, wire.Backend) (wire.Batch, error) { return wire.Batch{}, r.end }
func (r noRows) Tag() string                                            { return r.tag }
func (noRows) Close()                                                   {}

// own returns the loan that the frontend gave one of its own statements.
func own(backend wire.Backend) *loan { return backend.(*loan) }

// locked is for Run, which is called without the connection's lock.
func (c *conn) locked(call func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	call()
}
