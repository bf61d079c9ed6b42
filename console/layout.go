package console

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"accelproxy/internal/sqltext"
)

const (
	// mostLaidOut is the size past which a statement is shown as it is.
	mostLaidOut = 64 << 10
	// lineLength is where a list goes on in the next line.
	lineLength = 64
)

// piece is a run of a statement's text. Class is "keyword", "parameter" or "".
type piece struct{ Class, Text string }

var (
	clauses = []string{"select", "from", "where", "group", "having", "window", "order", "limit", "offset", "fetch", "union", "intersect", "except"}
	joins   = []string{"join", "left", "right", "full", "inner", "cross", "natural", "outer"}
)

// layOut breaks a statement into lines by its clauses. It changes only the space between tokens.
func layOut(sql string) []piece {
	if len(sql) > mostLaidOut {
		return []piece{{Text: sql}}
	}
	tokens, err := sqltext.Scan(sql)
	if err != nil {
		return []piece{{Text: sql}}
	}
	word := func(i int) string {
		if i < 0 || i >= len(tokens) {
			return ""
		}
		return strings.ToLower(sql[tokens[i].Start:tokens[i].End])
	}
	l := layout{queries: []bool{true}}
	for i, t := range tokens {
		if indent, breaks := l.breakBefore(word(i-1), word(i), word(i+1)); breaks && i > 0 {
			l.write("", "\n"+strings.Repeat("  ", indent))
			l.column = 0
		} else if i > 0 && t.Start > tokens[i-1].End {
			l.write("", " ")
		}
		l.write(classOf(t, word(i-1), word(i)), sql[t.Start:t.End])
		l.nest(word(i), word(i+1))
	}
	return l.pieces
}

func classOf(t *pg.ScanToken, before, word string) string {
	switch {
	case t.Token == pg.Token_PARAM:
		return "parameter"
	case before != "." && (t.KeywordKind == pg.KeywordKind_RESERVED_KEYWORD || t.KeywordKind == pg.KeywordKind_TYPE_FUNC_NAME_KEYWORD ||
		slices.Contains([]string{"by", "over", "partition", "between", "exists", "filter"}, word)):
		return "keyword"
	}
	return ""
}

type layout struct {
	pieces []piece
	column int
	// queries says of each open bracket whether it holds a query, and depth counts those that do.
	queries []bool
	depth   int
	between bool
}

func (l *layout) write(class, text string) {
	if last := len(l.pieces) - 1; last >= 0 && l.pieces[last].Class == class && len(l.pieces[last].Text) < lineLength {
		l.pieces[last].Text += text
	} else {
		l.pieces = append(l.pieces, piece{class, text})
	}
	l.column += len(text)
}

func (l *layout) breakBefore(before, word, after string) (indent int, breaks bool) {
	switch indent = 2 * l.depth; {
	case word == "and" && l.between:
		l.between = false
	case before == "," && l.column > lineLength:
		return indent + 1, true
	case !l.queries[len(l.queries)-1] || before == "." || before == "as":
	case slices.Contains(clauses, word):
		return indent, before != "within" && (before != "distinct" || word != "from")
	case slices.Contains(joins, word):
		return indent, !slices.Contains(joins, before) && (after != "(" || word == "join")
	case word == "and", word == "or":
		return indent + 1, true
	}
	return 0, false
}

func (l *layout) nest(word, after string) {
	switch last := len(l.queries) - 1; {
	case word == "between":
		l.between = true
	case word == "(", word == "case":
		query := word == "(" && (after == "select" || after == "with")
		if l.queries = append(l.queries, query); query {
			l.depth++
		}
	case (word == ")" || word == "end") && last > 0:
		if l.queries[last] {
			l.depth--
		}
		l.queries = l.queries[:last]
	}
}
