package frontend

import (
	"errors"
	"hash/maphash"

	"github.com/jackc/pgx/v5/pgproto3"

	"accelproxy/internal/wire"
)

// The reasons given to Declined.
const (
	whyEarlierWork  = "it follows other statements in a pipeline with no BEGIN"
	whyAborted      = "the transaction is aborted"
	whyBoundEarlier = "other statements have run since its portal was bound"
	whyClosed       = "its prepared statement was closed before it ran"
)

// execution is an Execute message that has been intercepted.
type execution struct {
	*interception
	message []byte
	name    string
	limit   int
	portal  *portal
	// wanted is what Intercept said. Without it, the message is intercepted because an answer may have begun.
	wanted bool
	// fresh says that nothing since the Bind can have dropped the statement.
	fresh bool
	// justParsed says that the Execute arrived before the client could know of the Parse.
	justParsed bool
}

func (e *execution) run(it *interception) {
	e.interception = it
	answer, err := e.answer()
	if answer != nil {
		var last []byte
		if last, err = e.deliver(answer, e.limit, nil); err == nil {
			e.tell(last)
		}
	}
	if err != nil && !errors.Is(err, errSkipped) {
		e.fail(err)
	}
}

// answer returns nil and no error once it has sent the message to the source.
func (e *execution) answer() (*stream, error) {
	x, err := e.describe()
	if err != nil {
		return nil, err
	}
	live := e.names.portals.live[e.name]
	switch {
	case live != nil && live.answer != nil:
		if live.answer.failed || len(live.answer.fields) == 0 {
			return nil, wire.Errorf(wrongState, `portal "%s" cannot be run`, e.name)
		}
		return e.resume(live), nil
	case live != e.portal:
		e.forward(e.message, pending{kind: 'E'})
		return nil, nil
	case !e.wanted:
		e.executeOnSource(e.message, live)
		return nil, nil
	}
	call, why, err := e.call(x)
	// A portal keeps the snapshot, the names and the role that it was bound under.
	if live.boundAt != e.completions && !fetches(live.source.Statement) {
		why = whyBoundEarlier
	}
	if why == "" && err == nil {
		why, err = e.secure()
	}
	if why == "" && err == nil && !e.readsAlike(live.source) {
		why = whySettings
	}
	if why != "" {
		e.unlocked(func() { err = live.source.Declined(why) })
	} else if err == nil {
		live.answer, err = e.attempt(call)
	}
	if live.answer == nil && err == nil {
		e.executeOnSource(e.message, live)
	}
	// SQL cannot name the unnamed portal, and a FETCH's can read only a portal that is disabled.
	if live.answer != nil && e.name != "" && !fetches(live.source.Statement) {
		live.answer.digest, live.behind, e.names.behind = new(maphash.Hash), true, true
		e.names.passive = passiveNames{}
	}
	return live.answer, err
}

// resume goes on with a portal's answer, by way of its cursor if SQL moves it too.
func (e *execution) resume(p *portal) *stream {
	if p.cursor == nil {
		return p.answer
	}
	count := e.limit
	if count <= 0 {
		count = all
	}
	return &stream{rows: &fetch{cursor: p.cursor, steps: []step{{count: count}}}, fields: p.answer.fields, stop: func() {}}
}

// describe waits for the backend to catch up. If the portal has gone or the transaction is aborted, it
// fails just as the Execute would.
func (e *execution) describe() (*exchange, error) {
	x, p := &exchange{}, e.portal
	untyped := e.wanted && p.source.types == nil
	if untyped && !e.fresh {
		e.drain()
	}
	if untyped && e.names.statements.latest([]byte(p.sourceName)) == p.source {
		e.send(x, &pgproto3.Describe{ObjectType: 'S', Name: p.sourceName})
	}
	e.send(x, &pgproto3.Describe{ObjectType: 'P', Name: e.name})
	return x, e.await(x)
}

func (e *execution) call(x *exchange) (call wire.Call, why string, err error) {
	source := e.portal.source
	if source.types == nil {
		source.types = x.types
	}
	var bind pgproto3.Bind
	if err := bind.Decode(e.portal.bind[headerSize:]); err != nil {
		return call, "", err
	}
	if len(bind.Parameters) != len(source.types) {
		return call, whyClosed, nil
	}
	for i, value := range bind.Parameters {
		binary := formatOf(bind.ParameterFormatCodes, i) == pgproto3.BinaryFormat
		call.Params = append(call.Params, wire.Param{OID: source.types[i], Binary: binary, Value: value})
	}
	call.Fresh = e.justParsed && source.readAt == e.completions
	call.Fields, err = x.fields()
	return call, "", err
}

// formatOf reads format codes as Bind has them: none, one for all, or one each.
func formatOf(codes []int16, i int) int16 {
	if len(codes) == 0 {
		return pgproto3.TextFormat
	}
	return codes[min(i, len(codes)-1)]
}

// secure brings the transaction to where a failed request can be undone, or says why it cannot.
func (e *execution) secure() (why string, err error) {
	tx := e.tx
	// Ending an implicit transaction loses nothing if all that it holds is this portal.
	alone := !tx.worked && tx.binds <= 1 && e.names.current(e.portal)
	_, declares := e.portal.source.Statement.(*declareStatement)
	switch {
	case fetches(e.portal.source.Statement):
		return "", nil
	case tx.unsure && alone:
		if err := e.commands(); err != nil {
			return "", err
		}
		return "", e.rebind()
	case tx.unsure:
		return whyEarlierWork, nil
	case tx.status == aborted:
		return whyAborted, nil
	case tx.status == inBlock && tx.worked:
		return "", e.commands() // The backend reports changed settings only at a Sync.
	case tx.status == inBlock, alone:
		return "", nil
	case !declares && e.plainUntilSync():
		return "", e.beginImplicitBlock()
	}
	return whyEarlierWork, nil
}

func (e *execution) attempt(call wire.Call) (*stream, error) {
	backend := e.newBackend()
	backend.repeatable = e.name != "" && len(call.Fields) > 0
	answer, err := e.interception.run(e.portal.source, backend, call)
	if answer != nil || err != nil {
		e.tell(backend.notices)
	}
	if err == nil {
		err = e.rebind()
	}
	if err != nil && answer != nil {
		e.unlocked(answer.close)
		return nil, err
	}
	return answer, err
}

// rebind makes the portal again if a hidden Sync has ended its transaction.
func (e *execution) rebind() error {
	if e.names.portals.live[e.name] == e.portal {
		return nil
	}
	x := &exchange{quiet: true}
	e.forward(e.portal.bind, pending{kind: 'B', hidden: x, name: e.name, portal: e.portal})
	e.tx.binds++
	return e.await(x)
}
