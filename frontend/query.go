package frontend

import (
	"github.com/jackc/pgx/v5/pgproto3"

	"accelproxy/internal/wire"
)

// query serves a simple Query of one statement that has been held.
func (h *hold) query(sql string, statement Statement) {
	if h.drain(); h.pipeline.skipping {
		return
	}
	var last []byte
	var err error
	if why := h.unfit(statement); why != "" {
		err = h.decline(statement, why)
	} else if last, err = h.answerQuery(sql, statement); last == nil && err == nil {
		if h.tx.borrowed {
			err = h.endBlock(true)
		}
		if err == nil && h.pipeline.open && !h.tx.worked {
			h.sync(&exchange{})
		}
	}
	switch {
	case h.tx.borrowed:
		h.endScript(last, err)
		return
	case err != nil:
		h.fail(err)
	case last == nil:
		h.forward(encode(nil, &pgproto3.Query{String: sql}), pending{kind: 'Q', statement: statement})
		return
	}
	h.tell(last)
	h.forward(syncMessage, pending{kind: 'S'})
}

// unfit says why a Query cannot be answered from where the transaction stands.
func (h *hold) unfit(statement Statement) string {
	switch {
	case h.tx.status == aborted && !h.tx.unsure:
		return whyAborted
	case fetches(statement):
	case h.tx.unsure, h.tx.status == idle && h.tx.worked:
		return whyEarlierWork
	}
	return ""
}

func (h *hold) decline(statement Statement, why string) (err error) {
	h.unlocked(func() { err = statement.Declined(why) })
	if why == whyAborted {
		return nil // PostgreSQL's own error comes first.
	}
	return err
}

// answerQuery returns the CommandComplete that the caller is to send, or nil if the source is to answer.
func (h *hold) answerQuery(sql string, statement Statement) (last []byte, err error) {
	backend, x := h.lend(), &exchange{quiet: true}
	backend.simple = true
	backend.save(x)
	// A simple query drops the unnamed statement and portal anyway.
	h.names.dropUnnamed()
	h.send(x, &pgproto3.Parse{Query: sql})
	_, unplanned := statement.(Planner)
	if unplanned {
		h.send(x, &pgproto3.Describe{ObjectType: 'S'})
	} else {
		h.send(x, &pgproto3.Bind{}, &pgproto3.Describe{ObjectType: 'P'})
	}
	h.send(x, &pgproto3.Close{ObjectType: 'P'}, &pgproto3.Close{ObjectType: 'S'})
	if backend.err = h.await(x); backend.err != nil {
		return nil, h.unprepared(backend)
	}
	fields, err := x.fields()
	if err != nil {
		return nil, err
	}
	answer, err := h.run(statement, backend, wire.Call{Fields: fields, Fresh: true, Unplanned: unplanned})
	if answer == nil && err == nil {
		return nil, nil
	}
	h.tell(x.notices)
	// PostgreSQL describes a query before it runs, and anything else once that has succeeded.
	if beginsWith([]byte(sql), queryKeywords) {
		h.tell(x.description)
		x.description = nil
	}
	if h.tell(backend.notices); err != nil {
		return nil, err
	}
	return h.deliver(answer, 0, x.description)
}

// unprepared leaves it to the Query itself to give its error, unless that would mean waiting all over again.
func (h *hold) unprepared(backend *loan) error {
	if err := backend.end(); err != nil {
		return err
	}
	return h.interrupted(unlessRepeatable(backend.err))
}
