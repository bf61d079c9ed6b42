package ducksql

import (
	"fmt"
	"strings"
)

// An address of full length is held without its mask, unless it is a cidr.
const (
	inetHost   = "split_part(%s, '/', 1)"
	inetFamily = "(4 + 2 * CAST(contains(%s, ':') AS INTEGER))"
	inetWidth  = "(32 + 96 * CAST(contains(%[1]s, ':') AS INTEGER))"
	inetMask   = "coalesce(TRY_CAST(split_part(%[1]s, '/', 2) AS INTEGER), " + inetWidth + ")"
)

// subnet serves <<, <<=, >> and >>=.
func subnet(c invocation) (value, bool) {
	inner, outer := c.args[0].sql, c.args[1].sql
	if c.e.Func.Name[0] == '>' {
		inner, outer = outer, inner
	}
	sql := call("inet_within", inner, outer)
	if !strings.HasSuffix(c.e.Func.Name, "=") {
		sql = choose(sql, infix(fmt.Sprintf(inetMask, inner), ">", fmt.Sprintf(inetMask, outer)), sql)
	}
	return value{sql: sql}, true
}

// setMask takes a length that is short of any address's own.
func setMask(c invocation) (value, bool) {
	bits, ok := c.args[1].within(0, 31)
	return value{sql: infix(fmt.Sprintf(inetHost, c.args[0].sql), "||", fmt.Sprintf("'/%d'", bits))}, ok
}

func network(c invocation) (value, bool) { return c.orAsked(call("inet_network", c.args[0].sql)), true }
