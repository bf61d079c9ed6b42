package offload

import (
	"slices"

	"accelproxy/eligibility"
)

// runningAhead is more transactions than can be open above a snapshot's xmax, the session's own among them.
const runningAhead = 1 << 20

var (
	mayBeShadowed = &eligibility.Refusal{
		Reason: eligibility.Transaction, Detail: "one of its names may have meant another object when it was prepared", Remedy: "Prepare the statement again.",
	}
	parsedOddly = &eligibility.Refusal{
		Reason: eligibility.Setting, Detail: "it may have been prepared under other settings", Remedy: doNotPrepare,
	}
	preparedClock = &eligibility.Refusal{
		Reason: eligibility.Unsupported, Detail: "a prepared statement with a literal such as 'today'", Remedy: "Write current_date or now().",
	}
	preparedInsert = &eligibility.Refusal{
		Reason: eligibility.Transaction, Detail: "a prepared INSERT with ON CONFLICT, RETURNING or an untyped literal", Remedy: doNotPrepare,
	}
)

const doNotPrepare = "Send the statement without preparing it."

// checkMeaning refuses a prepared statement whose text may no longer mean what PostgreSQL would run. PostgreSQL
// parses it again when an object that it uses changes, but not when a new one shadows a name.
func (x *execution) checkMeaning() error {
	if x.call.Fresh {
		return nil
	}
	// Rows keep 32 bits of their transaction's number.
	sinceParse := func(xmin uint32) bool {
		return x.horizon == 0 || x.horizon > x.state.next || uint64(xmin-uint32(x.horizon)) < x.state.next-x.horizon+runningAhead
	}
	shadowing, err := x.targetShadowing()
	switch {
	case err != nil:
		return err
	case slices.ContainsFunc(x.bound.Shadowing, sinceParse), slices.ContainsFunc(shadowing, sinceParse):
		return mayBeShadowed
	case x.bound.ReadsClock:
		return preparedClock
	case x.session.parsesOddly:
		return parsedOddly
	}
	return nil
}

// targetShadowing is for the table of an INSERT, which our statement names afresh.
func (x *execution) targetShadowing() ([]uint32, error) {
	switch {
	case x.build == nil || x.build.Target == nil:
		return nil, nil
	case x.build.Resolves:
		return nil, preparedInsert
	}
	view, err := x.session.router.trees.Catalogs.Open(x.source.memo)
	if err != nil {
		return nil, err
	}
	_, err = view.Relation(x.build.Target)
	return view.Shadowing(), err
}
