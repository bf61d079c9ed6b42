package frontend

import (
	"bytes"
	"errors"
	"hash/maphash"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"accelproxy/internal/wire"
)

const (
	// ownName names the statement and the portal that the proxy uses for a moment.
	ownName = "accelproxy"
	// abortPortal does not exist, and explains the error that this causes in the source's log.
	abortPortal = "accelproxy: aborting after an error sent to the client"
)

// errSkipped means that an earlier message of the client's has failed, and the client has been told.
var errSkipped = errors.New("skipped after an earlier error")

// exchange gathers the replies to messages of the proxy's own.
type exchange struct {
	// shown lets a statement's rows through to the client. Its tag and its error are still kept.
	shown bool
	// quiet keeps notices too.
	quiet bool
	// digest, if set, takes the rows.
	digest *maphash.Hash
	// overflow, if set, is called in place of collecting rows beyond mostBytes.
	overflow  func()
	mostBytes int

	// description, completion and notices are whole messages.
	description, completion, notices []byte
	types                            []uint32
	rows                             wire.Batch
	results                          []wire.Batch
	err                              *pgconn.PgError
}

// take reports whether the message is kept from the client.
func (x *exchange) take(message []byte, collect bool) bool {
	switch body := message[headerSize:]; message[0] {
	case 'A':
		return false
	case 'N':
		if x.quiet {
			x.notices = append(x.notices, message...)
		}
		return x.quiet
	case 'E':
		err := decodeError(body)
		if x.err == nil {
			x.err = err
		}
		return err.SeverityUnlocalized == "ERROR"
	case 't':
		var description pgproto3.ParameterDescription
		if description.Decode(body) == nil {
			x.types = description.ParameterOIDs
		}
	case 'T':
		x.description = bytes.Clone(message)
	case 'n':
		x.description = nil
	case 'C', 'I':
		if collect {
			x.results, x.rows = append(x.results, x.rows), wire.Batch{}
		}
		if x.shown || collect {
			x.completion = bytes.Clone(message)
		}
		return true
	case 'Z':
		return true
	}
	return !x.shown
}

func (x *exchange) fields() ([]pgproto3.FieldDescription, error) {
	if x.description == nil {
		return nil, nil
	}
	var description pgproto3.RowDescription
	err := description.Decode(x.description[headerSize:])
	return description.Fields, err
}

// send queues messages whose replies go to x.
func (it *interception) send(x *exchange, messages ...pgproto3.FrontendMessage) {
	for _, message := range messages {
		data := encode(nil, message)
		it.forward(data, pending{kind: data[0], hidden: x})
	}
}

// sync must not follow an error of the client's, whose skipping it would end.
func (it *interception) sync(x *exchange) { it.forward(syncMessage, pending{kind: 'S', hidden: x}) }

// An error skips a Close, so each use of a name begins with one too.
var (
	closeOwnPortal    = &pgproto3.Close{ObjectType: 'P', Name: ownName}
	closeOwnStatement = &pgproto3.Close{ObjectType: 'S', Name: ownName}
)

// command queues a statement by the extended protocol, since a simple query would drop the client's unnamed one.
func (it *interception) command(x *exchange, sql string) {
	it.send(x, closeOwnPortal, closeOwnStatement,
		&pgproto3.Parse{Name: ownName, Query: sql},
		&pgproto3.Bind{DestinationPortal: ownName, PreparedStatement: ownName},
		&pgproto3.Execute{Portal: ownName},
		closeOwnPortal, closeOwnStatement)
}

// commands runs statements, and then a Sync, so that the transaction's status is known.
func (it *interception) commands(statements ...string) error {
	x := &exchange{}
	for _, sql := range statements {
		it.command(x, sql)
	}
	it.sync(x)
	return it.await(x)
}

// await returns once all replies are in.
func (it *interception) await(x *exchange) error {
	it.drain()
	switch {
	case it.gone():
		return errGone
	case x.err != nil:
		return x.err
	case it.pipeline.skipping:
		return errSkipped
	}
	return nil
}

// abort has the backend raise an error.
func (it *interception) abort() {
	it.send(&exchange{}, &pgproto3.Execute{Portal: abortPortal})
	it.drain()
}
