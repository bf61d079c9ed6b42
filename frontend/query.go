package frontend

import (
	"cmp"

	"github.com/jackc/pgx/v5/pgproto3"

	"accelproxy/internal/wire"
)

// query serves a simple Query of one statement that has been intercepted.
func (it *interception) query(sql string, statement Statement) {
	if it.drain(); it.pipeline.skipping {
		return
	}
	var last []byte
	var err error
	if why := it.unfit(statement); why != "" {
		err = it.decline(statement, why)
	} else if last, err = it.answerQuery(sql, statement); last == nil && err == nil {
		if it.tx.implicitBlock {
			err = it.endImplicitBlock(true)
		}
		if err == nil && it.pipeline.open && !it.tx.worked {
			it.sync(&exchange{})
		}
	}
	switch {
	case it.tx.implicitBlock:
		it.endScript(last, err)
		return
	case err != nil:
		it.fail(err)
	case last == nil:
		it.forward(encode(nil, &pgproto3.Query{String: sql}), pending{kind: 'Q', statement: statement})
		return
	}
	it.tell(last)
	it.forward(syncMessage, pending{kind: 'S'})
}

// unfit says why a Query cannot be answered from where the transaction stands.
func (it *interception) unfit(statement Statement) string {
	switch {
	case it.tx.status == aborted && !it.tx.unsure:
		return whyAborted
	case fetches(statement):
	case it.tx.unsure, it.tx.status == idle && it.tx.worked:
		return whyEarlierWork
	}
	return ""
}

func (it *interception) decline(statement Statement, why string) (err error) {
	it.unlocked(func() { err = statement.Declined(why) })
	if why == whyAborted {
		return nil // PostgreSQL's own error comes first.
	}
	return err
}

// answerQuery returns the CommandComplete that the caller is to send, or nil if the source is to answer.
func (it *interception) answerQuery(sql string, statement Statement) (last []byte, err error) {
	backend, x := it.newBackend(), &exchange{quiet: true}
	backend.simple = true
	backend.save(x)
	// A simple query drops the unnamed statement and portal anyway.
	it.names.dropUnnamed()
	it.send(x, &pgproto3.Parse{Query: sql})
	_, plans := statement.(Planner)
	if plans {
		it.send(x, &pgproto3.Describe{ObjectType: 'S'})
	} else {
		it.send(x, &pgproto3.Bind{}, &pgproto3.Describe{ObjectType: 'P'})
	}
	it.send(x, &pgproto3.Close{ObjectType: 'P'}, &pgproto3.Close{ObjectType: 'S'})
	call := wire.Call{Fresh: true}
	if backend.parse = x; plans {
		call.Described = func() (fields []pgproto3.FieldDescription) {
			backend.locked(func() { fields, _ = x.fields() })
			return fields
		}
	} else if backend.err = it.await(x); backend.err != nil {
		return nil, it.unprepared(backend)
	} else if call.Fields, err = x.fields(); err != nil {
		return nil, err
	}
	answer, err := it.run(statement, backend, call)
	if x.err != nil {
		return nil, cmp.Or(it.interrupted(unlessRepeatable(x.err)), err)
	}
	if answer == nil && err == nil {
		return nil, nil
	}
	it.tell(x.notices)
	// PostgreSQL describes a query before it runs, and anything else once that has succeeded.
	if beginsWith([]byte(sql), queryKeywords) {
		it.tell(x.description)
		x.description = nil
	}
	if it.tell(backend.notices); err != nil {
		return nil, err
	}
	return it.deliver(answer, 0, x.description)
}

// unprepared leaves it to the Query itself to give its error, unless that would mean waiting all over again.
func (it *interception) unprepared(backend *clientBackend) error {
	if err := backend.end(); err != nil {
		return err
	}
	return it.interrupted(unlessRepeatable(backend.err))
}
