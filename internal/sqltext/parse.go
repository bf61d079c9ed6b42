// Package sqltext reads SQL text safely: the C parser recurses without a bound, so size and nesting are
// checked before it runs.
package sqltext

import (
	"fmt"

	pg "github.com/pganalyze/pg_query_go/v6"
)

// The limits on a statement that is parsed. Anything larger belongs to the source.
const (
	MaxBytes = 1 << 20
	MaxDepth = 500
)

// ErrTooComplex reports a statement past MaxBytes, MaxDepth or the memory budget.
var ErrTooComplex = fmt.Errorf("the statement is longer than %d bytes, nested deeper than %d, or too large for the memory that is free", MaxBytes, MaxDepth)

// Parse returns the parse tree.
func Parse(sql string) (*pg.ParseResult, error) { return guarded(sql, pg.Parse) }

// Normalize replaces literals by parameters.
func Normalize(sql string) (string, error) { return guarded(sql, pg.Normalize) }

func guarded[T any](sql string, parse func(string) (T, error)) (none T, _ error) {
	memory, err := Reserve(sql)
	defer memory.Release()
	if err == nil {
		err = checkDepth(sql)
	}
	if err != nil {
		return none, err
	}
	return parse(sql)
}

// Scan returns the tokens. It needs no valid grammar.
func Scan(sql string) ([]*pg.ScanToken, error) {
	memory, err := Reserve(sql)
	if err != nil {
		return nil, err
	}
	defer memory.Release()
	result, err := pg.Scan(sql)
	return result.GetTokens(), err
}

// Split cuts text at the semicolons outside parentheses and drops empty statements. It needs no valid
// grammar, so it also cuts inside BEGIN ATOMIC.
func Split(sql string) ([]string, error) {
	tokens, err := Scan(sql)
	var statements []string
	start, open, filled := int32(0), 0, false
	for _, t := range tokens {
		switch t.Token {
		case pg.Token_SQL_COMMENT, pg.Token_C_COMMENT:
			continue
		case pg.Token_ASCII_40:
			open++
		case pg.Token_ASCII_41:
			open--
		}
		if t.Token != pg.Token_ASCII_59 || open > 0 {
			filled = true
			continue
		}
		if filled {
			statements = append(statements, sql[start:t.Start])
		}
		start, filled = t.End, false
	}
	if filled {
		statements = append(statements, sql[start:])
	}
	return statements, err
}

// group is the text inside one pair of brackets, or one CASE.
type group struct {
	chain, longest int // tokens that may nest, in the current list item and in the longest one
	links, child   int // joins and set operations; the deepest group inside
}

func (g group) depth() int { return 1 + max(g.chain, g.longest) + g.links + g.child }

// checkDepth bounds the tree's depth from above: operators nest without brackets, as in 1+1+1.
func checkDepth(sql string) error {
	if len(sql) <= 2*MaxDepth { // Too short to exhaust the parser's stack, so not worth a scan.
		return nil
	}
	scanned, err := pg.Scan(sql)
	if err != nil {
		return err
	}
	stack := []group{{}}
	for _, t := range scanned.Tokens {
		top := &stack[len(stack)-1]
		switch t.Token {
		case pg.Token_ASCII_40, pg.Token_ASCII_91, pg.Token_CASE:
			stack = append(stack, group{})
		case pg.Token_ASCII_41, pg.Token_ASCII_93, pg.Token_END_P:
			if len(stack) > 1 {
				stack = stack[:len(stack)-1]
				parent := &stack[len(stack)-1]
				parent.child = max(parent.child, top.depth())
			}
		case pg.Token_ASCII_44, pg.Token_ASCII_59, pg.Token_AND, pg.Token_OR, pg.Token_WHEN:
			top.longest, top.chain = max(top.longest, top.chain), 0
		case pg.Token_JOIN, pg.Token_UNION, pg.Token_INTERSECT, pg.Token_EXCEPT, pg.Token_BETWEEN:
			top.links++
		case pg.Token_IDENT, pg.Token_ICONST, pg.Token_FCONST, pg.Token_SCONST, pg.Token_PARAM,
			pg.Token_ASCII_46, pg.Token_SQL_COMMENT, pg.Token_C_COMMENT:
		default:
			top.chain++
		}
		if len(stack)+stack[len(stack)-1].depth() > MaxDepth {
			return ErrTooComplex
		}
	}
	return nil
}

// ParseOne returns nil unless the text is one valid statement.
func ParseOne(sql string) *pg.Node {
	tree, err := Parse(sql)
	if err != nil || len(tree.Stmts) != 1 {
		return nil
	}
	return tree.Stmts[0].Stmt
}
