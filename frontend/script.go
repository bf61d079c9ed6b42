package frontend

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	pg "github.com/pganalyze/pg_query_go/v6"

	"accelproxy/internal/sqltext"
)

const whyScript = "it shares a message with COPY FROM STDIN, or with a statement that the proxy cannot parse"

// inertKeywords begin statements that no router answers or needs to see.
var inertKeywords = []string{"insert", "update", "delete", "merge", "begin", "start", "savepoint", "release"}

// several reports whether the text may have more than one statement.
func several(sql []byte) bool {
	at := bytes.IndexByte(sql, ';')
	return at >= 0 && len(bytes.TrimLeft(sql[at:], "; \t\r\n")) > 0
}

// inert spares writes the cost of the scanner.
func inert(sql []byte) bool {
	return everyPart(sql, func(part []byte) bool { return beginsWith(part, inertKeywords) && !sqltext.MayStoreQuery(part) })
}

// everyPart takes every semicolon for the end of a statement, which errs on the safe side.
func everyPart(sql []byte, holds func(part []byte) bool) bool {
	for part := range bytes.SplitSeq(sql, []byte{';'}) {
		if len(bytes.TrimSpace(part)) > 0 && !holds(part) {
			return false
		}
	}
	return true
}

// script is a simple Query of several statements.
type script struct {
	text       string
	texts      []string
	statements []Statement
	// first is the first statement to be intercepted. Those before it have been asked, and those after it not.
	first int
}

// split returns nil if it cannot be sure where statements end.
func split(sql string) []string {
	texts, err := sqltext.Split(sql)
	atomic := func(text string) bool {
		return beginsWith([]byte(text), []string{"create"}) && strings.Contains(strings.ToLower(text), "atomic")
	}
	if err != nil || slices.ContainsFunc(texts, atomic) {
		return nil
	}
	return texts
}

// inspectScript returns nil for a text that is only to be relayed.
func (in *inspector) inspectScript(sql []byte) *script {
	if inert(sql) || !in.state.parameters.scannable() {
		return nil
	}
	s, swapped := &script{text: string(sql)}, false
	s.texts = split(s.text)
	for i, text := range s.texts {
		statement := in.inspect([]byte(text))
		if s.statements = append(s.statements, statement); statement != nil && statement.SourceSQL() != "" {
			s.texts[i], swapped = statement.SourceSQL(), true
		}
	}
	if swapped {
		s.text = strings.Join(s.texts, "\n;")
	}
	return s
}

// script sends the statements to the source together, unless one is to be intercepted.
func (c *conn) script(s *script) {
	if s.first = slices.IndexFunc(s.statements, intercepts); s.first < 0 {
		c.relayScript(s)
	} else {
		c.intercept(func(it *interception) { it.runScript(s) })
	}
}

func intercepts(statement Statement) bool { return statement != nil && statement.Intercept() }

func (s *script) wants(i int) bool { return i == s.first || i > s.first && intercepts(s.statements[i]) }

func (c *conn) relayScript(s *script) {
	sent := pending{kind: 'Q'}
	if len(s.statements) > 0 {
		sent.statement, sent.later, sent.since = s.statements[0], s.statements[1:], clock()
	}
	c.forward(encode(nil, &pgproto3.Query{String: s.text}), sent)
}

// controls returns the transaction control among the statements. It fails if they cannot run one by one:
// PostgreSQL runs nothing of a text with a syntax error, and COPY needs messages that have to wait.
func (s *script) controls() (controls []*pg.TransactionStmt, ok bool) {
	for _, text := range s.texts {
		node := sqltext.ParseOne(text)
		if load := node.GetCopyStmt(); node == nil || load.GetIsFrom() && load.GetFilename() == "" {
			return nil, false
		}
		controls = append(controls, node.GetTransactionStmt())
	}
	return controls, true
}

// runScript runs the statements one by one. Where PostgreSQL would have an implicit transaction, an implicit block stands for it.
func (it *interception) runScript(s *script) {
	if len(s.texts) == 1 {
		it.query(s.text, s.statements[0])
		return
	}
	if it.drain(); it.pipeline.skipping {
		return
	}
	var controls []*pg.TransactionStmt
	var ok bool
	it.unlocked(func() { controls, ok = s.controls() })
	switch {
	case !ok:
		it.declineScript(s, whyScript)
	case it.tx.unsure:
		it.declineScript(s, whyEarlierWork)
	default:
		it.endScript(it.runEach(s, controls))
	}
}

func (it *interception) declineScript(s *script, why string) {
	for i, statement := range s.statements {
		if !s.wants(i) {
			continue
		}
		if err := it.decline(statement, why); err != nil {
			it.fail(err)
			it.forward(syncMessage, pending{kind: 'S'})
			return
		}
	}
	it.relayScript(s)
}

// runEach keeps back the last CommandComplete, which PostgreSQL sends only after the commit.
func (it *interception) runEach(s *script, controls []*pg.TransactionStmt) (last []byte, err error) {
	at := 0
	for i, text := range s.texts {
		it.tell(last)
		at += max(0, strings.Index(s.text[at:], text))
		if controls[i] != nil {
			last, err = it.runControl(text, controls[i])
		} else {
			last, err = it.runStatement(s, i)
		}
		if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.Position > 0 {
			moved := *refusal
			moved.Position += int32(utf8.RuneCountInString(s.text[:at]))
			err = &moved
		}
		if err != nil {
			return nil, err
		}
		at += len(text)
	}
	return last, nil
}

func (it *interception) runStatement(s *script, i int) (last []byte, err error) {
	if err = it.interrupted(nil); err == nil && it.tx.status == idle {
		err = it.beginImplicitBlock()
	}
	switch {
	case err != nil || !s.wants(i):
	case it.tx.status == aborted:
		err = it.decline(s.statements[i], whyAborted)
	default:
		last, err = it.answerQuery(s.texts[i], s.statements[i])
	}
	if last == nil && err == nil {
		return it.relayPart(&exchange{shown: true}, s.texts[i], s.statements[i])
	}
	return last, err
}

// runControl lets a statement that needs a real block meet none, so that PostgreSQL gives its own warning or error.
func (it *interception) runControl(sql string, control *pg.TransactionStmt) (last []byte, err error) {
	x := &exchange{shown: true}
	switch kind := control.Kind; {
	case !it.tx.implicitBlock, kind == pg.TransactionStmtKind_TRANS_STMT_PREPARE:
	case kind == pg.TransactionStmtKind_TRANS_STMT_BEGIN, kind == pg.TransactionStmtKind_TRANS_STMT_START:
		x.quiet = true // The block becomes the client's, who has not begun it twice.
	case kind == pg.TransactionStmtKind_TRANS_STMT_COMMIT_PREPARED, kind == pg.TransactionStmtKind_TRANS_STMT_ROLLBACK_PREPARED:
	default:
		if err := it.endImplicitBlock(kind == pg.TransactionStmtKind_TRANS_STMT_COMMIT && !control.Chain); err != nil {
			return nil, err
		}
	}
	if last, err = it.relayPart(x, sql, nil); err == nil {
		it.tx.implicitBlock = false
	}
	return last, err
}

func (it *interception) relayPart(x *exchange, sql string, statement Statement) ([]byte, error) {
	it.forward(encode(nil, &pgproto3.Query{String: sql}), pending{kind: 'Q', hidden: x, statement: statement})
	err := it.await(x)
	return x.completion, err
}

func (it *interception) endScript(last []byte, err error) {
	switch {
	case it.tx.implicitBlock && err == nil:
		it.commitAndReady(last)
		return
	case it.tx.implicitBlock:
		_ = it.endImplicitBlock(false) // The first error is the one to report.
	case err != nil && it.tx.status == inBlock && !it.pipeline.skipping:
		it.abort()
	}
	if err != nil {
		last = errorResponse(err)
	}
	it.tell(last)
	it.forward(syncMessage, pending{kind: 'S'})
}
