package frontend

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"math"

	"github.com/jackc/pgx/v5/pgproto3"

	"accelproxy/internal/wire"
)

const savepoint = "SAVEPOINT accelproxy"

// loan is the Backend of one call of Run or Next.
type loan struct {
	h *hold
	// guarded asks for a savepoint before the first request, and saved says that it has been sent.
	guarded, saved bool
	// began says that it has opened a block for the sake of secrets.
	began bool
	// simple is set for a simple Query, whose transaction ends with it.
	simple bool
	// quiet keeps the notices of Exec until it is known that the source will not raise them again.
	quiet   bool
	notices []byte
	err     error
}

// lend returns the Backend for a call of Run.
func (h *hold) lend() *loan {
	return &loan{h: h, guarded: h.tx.status == inBlock && !h.tx.unsure, quiet: true}
}

func (l *loan) Parameter(name string) string {
	l.h.mu.Lock()
	defer l.h.mu.Unlock()
	return l.h.parameters[name]
}

func (l *loan) Exec(requests ...wire.Request) ([]wire.Batch, error) {
	x, err := l.exec(requests...)
	if err != nil {
		return nil, err
	}
	return x.results, nil
}

func (l *loan) exec(requests ...wire.Request) (*exchange, error) {
	for _, request := range requests {
		if err := checkSize(request); err != nil {
			return nil, err
		}
	}
	x := &exchange{quiet: l.quiet}
	err := l.roundTrip(x, func() {
		for _, request := range requests {
			l.execute(x, request)
		}
	})
	l.notices = append(l.notices, x.notices...)
	return x, err
}

// describe has the backend plan a request, and returns its columns.
func (l *loan) describe(request wire.Request) ([]pgproto3.FieldDescription, error) {
	x := &exchange{quiet: true}
	err := l.roundTrip(x, func() {
		l.bind(x, request)
		l.h.send(x, &pgproto3.Describe{ObjectType: 'P', Name: spare})
	})
	if err != nil {
		return nil, err
	}
	return x.fields()
}

var executeSpare = encode(nil, &pgproto3.Execute{Portal: spare})

func (l *loan) execute(x *exchange, request wire.Request) {
	l.sendSecrets(x, request)
	l.bind(x, request)
	l.h.forward(executeSpare, pending{kind: 'E', hidden: x, collect: true})
}

// roundTrip sends what queue queues, and waits for the replies.
func (l *loan) roundTrip(x *exchange, queue func()) error {
	l.h.mu.Lock()
	defer l.h.mu.Unlock()
	if l.err != nil {
		return l.err
	}
	l.save(x)
	queue()
	l.h.send(x, closeSparePortal, closeSpareStatement)
	if l.err = l.h.await(x); l.err != nil {
		l.h.names.kept = nil // Some may not have been prepared, or a function may have deallocated them.
	}
	return l.err
}

func checkSize(r wire.Request) error {
	size := len(r.SQL) + 1<<20
	for _, p := range r.Params {
		size += len(p.Value)
	}
	for _, secret := range r.Secrets {
		size += len(secret)
	}
	if size > maxMessage || len(r.Params) > math.MaxUint16 {
		return fmt.Errorf("a request of %d parameters and about %d bytes is more than PostgreSQL takes", len(r.Params), size)
	}
	return nil
}

func (l *loan) bind(x *exchange, request wire.Request) {
	parse := &pgproto3.Parse{Name: spare, Query: request.SQL}
	bind := &pgproto3.Bind{DestinationPortal: spare, ResultFormatCodes: request.Formats}
	for _, p := range request.Params {
		format := int16(pgproto3.TextFormat)
		if p.Binary {
			format = pgproto3.BinaryFormat
		}
		parse.ParameterOIDs = append(parse.ParameterOIDs, p.OID)
		bind.ParameterFormatCodes = append(bind.ParameterFormatCodes, format)
		bind.Parameters = append(bind.Parameters, p.Value)
	}
	names := &l.h.names
	if request.Keep {
		parse.Name = fmt.Sprintf("%s_%.12x", spare, sha256.Sum256(encode(nil, parse)))
	}
	if !names.kept[parse.Name] {
		l.h.send(x, &pgproto3.Close{ObjectType: 'S', Name: parse.Name}, parse)
	}
	if request.Keep {
		if names.kept == nil {
			names.kept = map[string]bool{}
		}
		names.kept[parse.Name] = true
	}
	bind.PreparedStatement = parse.Name
	l.h.send(x, closeSparePortal, bind)
}

func (l *loan) save(x *exchange) {
	if l.guarded && !l.saved {
		l.saved = true
		l.h.command(x, savepoint)
	}
}

// end gives the backend back. If a request has failed, it undoes that: back to the savepoint, or
// without one, by ending the implicit transaction.
func (l *loan) end() error {
	x := &exchange{}
	if l.err != nil && l.began {
		err := l.h.endBlock(false)
		l.h.sync(x)
		return cmp.Or(err, l.h.await(x))
	}
	if l.err != nil {
		l.h.sync(x)
	}
	if l.saved && l.err != nil {
		l.h.command(x, "ROLLBACK TO "+savepoint)
	}
	if l.saved {
		l.h.command(x, "RELEASE "+savepoint)
	}
	if l.saved && l.err != nil {
		l.h.sync(x)
	}
	return l.h.await(x)
}
