package wire

import (
	"strconv"

	"github.com/jackc/pgx/v5/pgproto3"
)

// setConfigOID is pg_catalog.set_config, in every version.
const setConfigOID = 2078

// SecretName is the setting that holds a secret.
func SecretName(i int) string { return "accelproxy.secret_" + strconv.Itoa(i) }

// Secret is the SQL that reads one of a request's Secrets as a type. As a subquery it is cast once, and no plan
// holds its value.
func Secret(i int, typ string) string {
	return "(SELECT pg_catalog.current_setting('" + SecretName(i) + "')::" + typ + ")"
}

// SecretCalls are the messages that hand a request's Secrets to the server, until the transaction ends or else for
// the session. PostgreSQL logs statements and their parameters, but never the arguments of a FunctionCall.
func (r Request) SecretCalls(local bool) []*pgproto3.FunctionCall {
	calls := make([]*pgproto3.FunctionCall, len(r.Secrets))
	for i, secret := range r.Secrets {
		calls[i] = &pgproto3.FunctionCall{Function: setConfigOID, Arguments: [][]byte{[]byte(SecretName(r.FirstSecret + i)), secret, strconv.AppendBool(nil, local)}}
	}
	return calls
}
