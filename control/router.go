package control

import (
	"bytes"
	"log/slog"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"accelproxy/control/history"
	"accelproxy/frontend"
	"accelproxy/internal/replica"
	"accelproxy/internal/sqltext"
)

const schema = "accel"

var keywords = []string{"select", "with", "table", "values", "set", "show", "call", "alter"}

// Config says what is controlled, and by whom.
type Config struct {
	Copy    replica.Controller
	History *history.History
	// AdminRole names the role whose members may call the procedures, as superusers may.
	AdminRole func() string
	// Closed says why nobody may call them now, or returns nil. It can be nil.
	Closed func() error
	// SwitchOff stops or starts all acceleration. By default it is History's.
	SwitchOff func(off bool) error
	// Importance is what a client gets when it sets none. It can be nil.
	Importance func(frontend.Client) string
	// Views and Procedures add to the built-in ones.
	Views      []View
	Procedures []Procedure
	Logger     *slog.Logger
}

// Router is a frontend.Router.
type Router struct{ Config }

// New returns a router, to be asked before any other.
func New(cfg Config) *Router {
	r := &Router{cfg}
	if r.SwitchOff == nil {
		r.SwitchOff = r.History.SwitchOff
	}
	r.Views = append(r.builtinViews(), cfg.Views...)
	r.Procedures = append(r.builtinProcedures(), cfg.Procedures...)
	return r
}

// Open implements frontend.Router.
func (r *Router) Open(client frontend.Client) frontend.Session { return &session{r, client} }

type session struct {
	*Router
	client frontend.Client
}

func (*session) Close() {}

func (s *session) Inspect(sql []byte) frontend.Statement {
	word, rest := sqltext.FirstKeyword(sql)
	set := sqltext.Is(word, "set")
	if !mentionsSchema(rest) && (!set || !namesRegister(rest)) {
		return nil
	}
	// Inspect runs on the relay's event loop: a bulk INSERT whose data says "accel." is not worth a parse.
	if !slices.ContainsFunc(keywords, func(keyword string) bool { return sqltext.Is(word, keyword) }) {
		return nil
	}
	text := string(sql)
	tree, err := sqltext.Parse(text)
	if err != nil && set {
		return looseSet(text)
	}
	if err != nil || len(tree.Stmts) != 1 {
		return nil
	}
	switch node := tree.Stmts[0].Stmt.Node.(type) {
	case *pg.Node_VariableSetStmt:
		return checkSet(node.VariableSetStmt)
	case *pg.Node_AlterRoleSetStmt:
		return checkSet(node.AlterRoleSetStmt.Setstmt)
	case *pg.Node_AlterDatabaseSetStmt:
		return checkSet(node.AlterDatabaseSetStmt.Setstmt)
	case *pg.Node_VariableShowStmt:
		return s.show(node.VariableShowStmt.Name)
	case *pg.Node_CallStmt:
		return s.call(node.CallStmt.Funccall)
	case *pg.Node_SelectStmt:
		if node.SelectStmt.IntoClause == nil {
			return s.query(tree)
		}
	}
	return nil
}

// mentionsSchema looks only behind full stops, which are found many bytes at a time.
func mentionsSchema(sql []byte) bool {
	for {
		at := bytes.IndexByte(sql, '.')
		if at < 0 {
			return false
		}
		end := at
		for end > 0 && (sql[end-1] <= ' ' || sql[end-1] == '"') {
			end--
		}
		if end >= len(schema) && sqltext.Is(sql[end-len(schema):end], schema) {
			return true
		}
		sql = sql[at+1:]
	}
}

func namesRegister(afterSet []byte) bool {
	word, rest := sqltext.FirstKeyword(afterSet)
	if sqltext.Is(word, "local") || sqltext.Is(word, "session") {
		word, _ = sqltext.FirstKeyword(rest)
	}
	return sqltext.Is(word, "current")
}
