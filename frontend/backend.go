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

// clientBackend is the Backend of one call of Run or Next.
type clientBackend struct {
	it *interception
	// guarded asks for a savepoint before the first request, and saved says that it has been sent.
	guarded, saved bool
	// began says that it has opened a block for the sake of secrets or a race.
	began bool
	// simple is set for a simple Query, whose transaction ends with it.
	simple bool
	// repeatable is set for a named portal with rows, which the backend may have to run as well.
	repeatable bool
	// parse takes the replies to that Query's Parse, which a Planner's first request follows without waiting.
	parse *exchange
	// quiet keeps the notices of Exec until it is known that the source will not raise them again.
	quiet   bool
	notices []byte
	err     error
}

// newBackend returns the Backend for a call of Run.
func (it *interception) newBackend() *clientBackend {
	return &clientBackend{it: it, guarded: it.tx.status == inBlock && !it.tx.unsure, quiet: true}
}

func (b *clientBackend) Parameter(name string) string {
	b.it.mu.Lock()
	defer b.it.mu.Unlock()
	return b.it.parameters.values[name]
}

func (b *clientBackend) Exec(requests ...wire.Request) ([]wire.Batch, error) {
	x, err := b.exec(requests...)
	if err != nil {
		return nil, err
	}
	return x.results, nil
}

func (b *clientBackend) exec(requests ...wire.Request) (*exchange, error) {
	for _, request := range requests {
		if err := checkSize(request); err != nil {
			return nil, err
		}
	}
	x := &exchange{quiet: b.quiet}
	err := b.roundTrip(x, func() {
		for _, request := range requests {
			b.execute(x, request)
		}
	})
	b.notices = append(b.notices, x.notices...)
	return x, err
}

// describe has the backend plan a request, and returns its columns.
func (b *clientBackend) describe(request wire.Request) ([]pgproto3.FieldDescription, error) {
	x := &exchange{quiet: true}
	err := b.roundTrip(x, func() {
		b.bind(x, request)
		b.it.send(x, &pgproto3.Describe{ObjectType: 'P', Name: ownName})
	})
	if err != nil {
		return nil, err
	}
	return x.fields()
}

var executeOwn = encode(nil, &pgproto3.Execute{Portal: ownName})

func (b *clientBackend) execute(x *exchange, request wire.Request) {
	b.sendSecrets(x, request)
	b.bind(x, request)
	b.it.forward(executeOwn, pending{kind: 'E', hidden: x, collect: true})
}

// roundTrip sends what queue queues, and waits for the replies.
func (b *clientBackend) roundTrip(x *exchange, queue func()) error {
	b.it.mu.Lock()
	defer b.it.mu.Unlock()
	if b.err != nil {
		return b.err
	}
	b.save(x)
	queue()
	b.it.send(x, closeOwnPortal, closeOwnStatement)
	if b.err = b.it.await(x); b.err != nil {
		b.noteParseError()
		b.it.names.kept = nil // Some may not have been prepared, or a function may have deallocated them.
	}
	return b.err
}

func (b *clientBackend) noteParseError() {
	if b.parse != nil && b.parse.err != nil {
		b.err = b.parse.err
	}
}

func checkSize(r wire.Request) error {
	const framing = 1 << 20 // More than the lengths and formats of the most parameters.
	size := len(r.SQL) + framing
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

func (b *clientBackend) bind(x *exchange, request wire.Request) {
	parse := &pgproto3.Parse{Name: ownName, Query: request.SQL}
	bind := &pgproto3.Bind{DestinationPortal: ownName, ResultFormatCodes: request.Formats}
	for _, p := range request.Params {
		format := int16(pgproto3.TextFormat)
		if p.Binary {
			format = pgproto3.BinaryFormat
		}
		parse.ParameterOIDs = append(parse.ParameterOIDs, p.OID)
		bind.ParameterFormatCodes = append(bind.ParameterFormatCodes, format)
		bind.Parameters = append(bind.Parameters, p.Value)
	}
	names := &b.it.names
	if request.Keep {
		parse.Name = fmt.Sprintf("%s_%.12x", ownName, sha256.Sum256(encode(nil, parse)))
	}
	if !names.kept[parse.Name] {
		b.it.send(x, &pgproto3.Close{ObjectType: 'S', Name: parse.Name}, parse)
	}
	if request.Keep {
		if names.kept == nil {
			names.kept = map[string]bool{}
		}
		names.kept[parse.Name] = true
	}
	bind.PreparedStatement = parse.Name
	b.it.send(x, closeOwnPortal, bind)
}

func (b *clientBackend) save(x *exchange) {
	if b.guarded && !b.saved {
		b.saved = true
		b.it.command(x, savepoint)
	}
}

// end gives the backend back. If a request has failed, it undoes that: back to the savepoint, or
// without one, by ending the implicit transaction.
func (b *clientBackend) end() error {
	x := &exchange{}
	b.it.drain()
	if b.noteParseError(); b.err != nil && b.began {
		err := b.it.endImplicitBlock(false)
		b.it.sync(x)
		return cmp.Or(err, b.it.await(x))
	}
	if b.err != nil {
		b.it.sync(x)
	}
	if b.saved && b.err != nil {
		b.it.command(x, "ROLLBACK TO "+savepoint)
	}
	if b.saved {
		b.it.command(x, "RELEASE "+savepoint)
	}
	if b.saved && b.err != nil {
		b.it.sync(x)
	}
	return b.it.await(x)
}

// own returns the clientBackend that the frontend gave one of its own statements.
func own(backend wire.Backend) *clientBackend { return backend.(*clientBackend) }

// locked is for Run, which is called without the connection's lock.
func (b *clientBackend) locked(call func()) {
	b.it.mu.Lock()
	defer b.it.mu.Unlock()
	call()
}
