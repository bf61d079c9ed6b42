package bind

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"accelproxy/eligibility"
	"accelproxy/eligibility/tree"
	"accelproxy/internal/sqltext"
)

// statement is the one SELECT that a function's body amounts to.
type statement struct {
	*pg.SelectStmt
	// text is empty if PostgreSQL has analyzed the body already.
	text string
	// procedural marks PL/pgSQL, where a name may not be both a column's and a variable's unless columnsWin.
	procedural, columnsWin bool
}

func statementOf(f *tree.Function, body *tree.Body) statement {
	switch {
	case body.Parsed:
		return statement{SelectStmt: parsedBody(body.Source)}
	case body.Language == "plpgsql":
		return returned(f, body.Source)
	case body.Language != "sql":
		eligibility.Unsupportedf("it is written in %s", body.Language)
	}
	texts, err := sqltext.Split(body.Source)
	if err != nil || len(texts) != 1 {
		eligibility.Unsupportedf("it is not one statement")
	}
	return statement{SelectStmt: eligibility.Must(Parse(texts[0])), text: texts[0]}
}

func parsedBody(source string) *pg.SelectStmt {
	parsed, err := sqltext.Parse("CREATE FUNCTION f() " + source)
	if err != nil {
		eligibility.Unsupportedf("syntax that the parser does not know")
	}
	node := parsed.Stmts[0].Stmt.GetCreateFunctionStmt().SqlBody
	if list := node.GetList(); list != nil {
		statements := list.Items[0].GetList().GetItems()
		if len(statements) != 1 {
			eligibility.Unsupportedf("it is not one statement")
		}
		node = statements[0]
	}
	if value := node.GetReturnStmt().GetReturnval(); value != nil {
		return &pg.SelectStmt{Op: pg.SetOperation_SETOP_NONE, TargetList: []*pg.Node{pg.MakeResTargetNodeWithVal(value, 0)}}
	}
	if node.GetSelectStmt() == nil {
		eligibility.Unsupportedf("it is not a SELECT")
	}
	return node.GetSelectStmt()
}

// token is a part of a body other than a comment. Its word is in lower case, unless it is quoted.
type token struct {
	*pg.ScanToken
	word string
}

func tokensOf(source string) (tokens []token) {
	scanned, err := sqltext.Scan(source)
	if err != nil {
		eligibility.Unsupportedf("syntax that the parser does not know")
	}
	for _, t := range scanned {
		if word := source[t.Start:t.End]; t.Token != pg.Token_SQL_COMMENT && t.Token != pg.Token_C_COMMENT {
			if word[0] != '"' {
				word = identifier(word)
			}
			tokens = append(tokens, token{t, word})
		}
	}
	return tokens
}

// returned reads PL/pgSQL that is only a RETURN or a RETURN QUERY.
func returned(f *tree.Function, source string) statement {
	tokens := tokensOf(source)
	take := func(words ...string) bool {
		if len(tokens) < len(words) || !slices.EqualFunc(tokens[:len(words)], words, func(t token, word string) bool { return t.word == word }) {
			return false
		}
		tokens = tokens[len(words):]
		return true
	}
	s := statement{procedural: true, columnsWin: take("#", "variable_conflict", "use_column")}
	take("declare")
	if take("begin", "return") && take("query") == f.ReturnsSet {
		if end := slices.IndexFunc(tokens, func(t token) bool { return t.word == ";" }); end > 0 {
			s.text, tokens = source[tokens[0].Start:tokens[end].Start], tokens[end+1:]
		}
	}
	take("return", ";")
	ends := take("end")
	if take(";"); s.text == "" || !ends || len(tokens) > 0 || !f.ReturnsSet && f.Outputs != nil {
		eligibility.Unsupportedf("it is more than a RETURN")
	}
	if !f.ReturnsSet {
		s.text = "SELECT " + s.text
	}
	if s.SelectStmt = eligibility.Must(Parse(s.text)); !f.ReturnsSet && s.expression() == nil {
		eligibility.Unsupportedf("its RETURN is not an expression")
	}
	return s
}

// expression returns the target of a SELECT that has nothing else, or nil.
func (s statement) expression() *pg.Node {
	clauses := len(s.FromClause) + len(s.GroupClause) + len(s.SortClause) + len(s.DistinctClause) + len(s.WindowClause) + len(s.LockingClause)
	if len(s.TargetList) != 1 || clauses > 0 || s.WhereClause != nil || s.HavingClause != nil || s.WithClause != nil ||
		s.IntoClause != nil || s.LimitCount != nil || s.LimitOffset != nil {
		return nil
	}
	return s.TargetList[0].GetResTarget().Val
}

// commands are the words that begin a statement of SQL or PL/pgSQL which may read a table or have an effect.
var commands = strings.Fields(`abort alter analyse analyze call checkpoint close cluster comment commit copy create cursor
	deallocate delete discard do drop execute explain fetch get grant import insert listen load lock merge move notify open perform
	prepare reassign refresh reindex release reset revoke rollback savepoint security set show start table truncate unlisten update vacuum`)

// selfContained reports whether a function's value follows from its arguments and the session's settings alone,
// whatever its volatility is declared to be. It goes by the words of the body, and any doubt counts against it.
func (b *binder) selfContained(f *tree.Function, body *tree.Body) bool {
	if body.Language != "sql" && body.Language != "plpgsql" {
		return false
	}
	return b.attempt(func() {
		defer b.enterFunction(f, body)()
		tokens := append(append([]token{{}, {}}, tokensOf(body.Source)...), token{})
		// openers are the words before the open parentheses.
		openers := []string{""}
		for i := 2; i < len(tokens)-1; i++ {
			t, before, next := tokens[i], tokens[i-1].word, tokens[i+1].word
			operand := before == "distinct" && slices.Contains([]string{"is", "not"}, tokens[i-2].word) ||
				slices.Contains([]string{"extract", "substring", "trim", "overlay"}, openers[len(openers)-1])
			switch {
			case slices.Contains(commands, t.word), t.word == "from" && !operand, t.word == "raise" && next != "exception",
				t.word == "into" && body.Language == "sql":
				eligibility.Unsupportedf("%s has the word %s", f.Name, t.word)
			case t.word == "(":
				openers = append(openers, before)
			case t.word == ")":
				openers = openers[:max(len(openers)-1, 1)]
			case next == "(" && t.KeywordKind != pg.KeywordKind_RESERVED_KEYWORD && t.word[0] > '@' || next == "(" && t.word[0] == '"':
				schema := ""
				if before == "." {
					schema = identifier(tokens[i-2].word)
				}
				b.checkContained(schema, identifier(t.word), false)
			case strings.Trim(t.word, "+-*/<>=~!@#%^&|`?") == "":
				b.checkContained("", t.word, true)
			}
		}
	}) == nil
}

// checkContained refuses a name unless all that it may mean is self-contained.
func (b *binder) checkContained(schema, name string, operator bool) {
	for _, f := range eligibility.Must(b.catalog.Routines(schema, name, operator)) {
		if !ownFunction(f) || f.Volatility != "i" && !b.selfContained(f, eligibility.Must(b.catalog.Body(f.OID))) {
			checkCallable(f)
		}
	}
}
