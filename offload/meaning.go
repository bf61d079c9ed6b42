package offload

import (
	"slices"

	"accelproxy/eligibility"
)

// runningAhead is more transactions than can be open above a snapshot's xmax, the session's own among them.
const runningAhead = 1 << 20

var (
	mayBeShadowed = &eligibility.Refusal{
		Reason: eligibility.Transaction, Detail: "one of its names may have meant another object when it was prepared", Remedy: prepareAgain,
	}
	parsedOddly = &eligibility.Refusal{
		Reason: eligibility.Setting, Detail: "it may have been prepared under other settings", Remedy: "Send the statement without preparing it.",
	}
)

const prepareAgain = "Prepare the statement again."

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
	switch {
	case slices.ContainsFunc(x.bound.Shadowing, sinceParse):
		return mayBeShadowed
	case x.session.parsesOddly:
		return parsedOddly
	}
	return nil
}
