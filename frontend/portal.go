package frontend

import (
	"bytes"
	"fmt"
	"hash/maphash"
	"math"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"

	"accelproxy/internal/sqltext"
	"accelproxy/internal/wire"
)

// While the proxy answers a named portal, the backend's own is behind: it stands before its first row. A function or
// WHERE CURRENT OF would find it there. So before anything runs that could, it is either caught up or disabled.

var (
	// passiveKeywords begin statements that run no function.
	passiveKeywords = []string{"show", "set", "reset", "savepoint", "release", "rollback", "abort", "close"}
	endKeywords     = []string{"commit", "end", "rollback", "abort"}
)

// passiveNames follows such a statement from its Parse to its Execute.
type passiveNames struct {
	statement, portal string
	parsed, bound     bool
}

// readersSQL guesses whether a portal will be read on the source. A wrong yes costs time, and a wrong no gives an error.
const readersSQL = `SELECT FROM pg_catalog.pg_cursors WHERE name OPERATOR(pg_catalog.=) $1 AND ($2
 OR NOT pg_catalog.has_language_privilege('plpgsql', 'USAGE')
 OR EXISTS (SELECT FROM pg_catalog.pg_proc WHERE oid OPERATOR(pg_catalog.>=) ` + firstUserOID + ` AND (prosrc OPERATOR(pg_catalog.~*) $3
  OR 'pg_catalog.refcursor'::pg_catalog.regtype::pg_catalog.oid OPERATOR(pg_catalog.=) ANY (proargtypes)))
 OR EXISTS (SELECT FROM pg_catalog.pg_prepared_statements WHERE statement OPERATOR(pg_catalog.~*) $3
  AND NOT pg_catalog.starts_with(name, '` + ownName + `')))`

const readerPattern = `refcursor|cursor_to_xml|current\s+of\M|'(fetch|move)\M`

// disableSQL leaves a portal failed: it can be described and closed, but not run. No portal of the protocol can go backward.
const disableSQL = `DO $$ DECLARE accelerated pg_catalog.refcursor := pg_catalog.convert_from(pg_catalog.decode('%x', 'hex'), pg_catalog.pg_client_encoding());
BEGIN MOVE BACKWARD FROM accelerated; EXCEPTION WHEN OTHERS THEN END $$`

// mayReadPortal reports a message that has to wait for reconcilePortals.
func (c *conn) mayReadPortal(message []byte) bool {
	c.names.behind = false
	for _, p := range c.names.portals.live {
		c.names.behind = c.names.behind || p.behind
	}
	if !c.names.behind || c.pipeline.skipping {
		return false
	}
	answered := func(p *portal) bool { return p != nil && p.answer != nil }
	runs := c.tx.status != aborted || c.tx.unsure || c.pipeline.len() > 0
	name, rest, _ := bytes.Cut(message[headerSize:], nul)
	second, _, _ := bytes.Cut(rest, nul)
	passive := &c.names.passive
	switch message[0] {
	case 'P':
		*passive = passiveNames{statement: string(name), parsed: beginsWith(second, passiveKeywords)}
		return runs && !passive.parsed
	case 'B':
		passive.portal, passive.bound = string(name), passive.parsed && passive.statement == string(second)
		return runs && !passive.bound
	case 'E':
		return runs && !answered(c.names.portals.latest(name)) && (!passive.bound || passive.portal != string(name))
	case 'F':
		return runs
	case 'S':
		*passive = passiveNames{} // The Parse or the Bind may have failed, and left the name to something else.
	case 'Q':
		sql, ok := sqlOf(message)
		if !ok {
			return true
		}
		return (runs || several(sql)) && !everyPart(sql, func(part []byte) bool {
			if len(sql) <= sqltext.Short && beginsWith(part, []string{"fetch", "move"}) {
				return answered(c.names.portals.live[sqltext.ParseOne(string(part)).GetFetchStmt().GetPortalname()])
			}
			return beginsWith(part, passiveKeywords)
		})
	}
	return false
}

// reconcilePortals runs ahead of the client's next message, which stays where it is unless this fails.
func (it *interception) reconcilePortals() {
	if it.drain(); it.gone() {
		it.names.behind = false
		return
	}
	data := it.client.In.Bytes()
	message := bytes.Clone(data[:min(len(data), messageSize(data))])
	if !it.mayReadPortal(message) {
		return
	}
	for name, p := range it.names.portals.live {
		if !p.behind {
			continue
		}
		err := it.interrupted(it.reconcile(name, p, message))
		if err == nil {
			continue
		}
		if len(message) < messageSize(message) {
			it.abandon(err)
			return
		}
		it.client.consume(len(message))
		it.refuse(message[0], err)
		return
	}
}

func (it *interception) reconcile(name string, p *portal, message []byte) error {
	x := &exchange{quiet: true}
	if it.tx.status == aborted && !it.tx.unsure {
		// The message may roll back to a savepoint and go on, and until then only a Close can run.
		it.names.dropPortal(name)
		it.send(x, &pgproto3.Close{ObjectType: 'P', Name: name})
		return it.await(x)
	}
	wanted, err := it.expectsReader(name, p, message)
	if err != nil {
		return err
	}
	same := false
	if wanted {
		same, err = it.catchUp(name, p.answer)
	}
	switch {
	case same:
		it.names.dropPortal(name) // The rest of its rows come from the source.
	case err == nil:
		it.command(x, fmt.Sprintf(disableSQL, name))
		err = it.await(x)
		p.behind = err != nil
	}
	return err
}

// expectsReader reports whether catching up, which runs the query on the source after all, is likely to be of use.
func (it *interception) expectsReader(name string, p *portal, message []byte) (bool, error) {
	text := message[headerSize:]
	if message[0] == 'B' {
		_, text, _ = bytes.Cut(text, nul) // Its own portal is often named much the same.
	}
	if sql, ok := sqlOf(message); ok && (message[0] == 'Q' || message[0] == 'P') {
		if text = sql; !several(sql) && beginsWith(sql, endKeywords) {
			return false, nil
		}
	}
	if p.answer.failed || len(p.answer.fields) == 0 {
		return false, nil
	}
	text = bytes.ToLower(text)
	mentioned := bytes.Contains(text, bytes.ToLower([]byte(name))) || bytes.Contains(text, []byte("cursor"))
	x := &exchange{quiet: true}
	(&clientBackend{it: it}).execute(x, wire.Request{SQL: readersSQL, Params: []wire.Param{
		{OID: pgtype.TextOID, Value: []byte(name)}, {OID: pgtype.BoolOID, Value: fmt.Append(nil, mentioned)}, {OID: pgtype.TextOID, Value: []byte(readerPattern)},
	}})
	it.send(x, closeOwnPortal, closeOwnStatement)
	err := it.await(x)
	return err == nil && x.results[0].Rows > 0, err
}

// catchUp runs the backend's portal as far as the answer has gone. It reports whether that passed the rows that
// the client has: where the query leaves their order open, it may not.
func (it *interception) catchUp(name string, answer *stream) (same bool, _ error) {
	x, ended := &exchange{quiet: true, digest: new(maphash.Hash)}, answer.rows == nil
	x.digest.SetSeed(answer.digest.Seed())
	execute := &pgproto3.Execute{Portal: name}
	if !ended {
		execute.MaxRows = uint32(min(answer.taken, math.MaxInt32))
	}
	it.send(x, execute)
	err := it.await(x)
	return err == nil && (ended || x.digest.Sum64() == answer.digest.Sum64()), err
}
