package frontend

import "bytes"

// plainKeywords begin the statements that behave the same in a block as in an implicit transaction.
var plainKeywords = []string{"select", "with", "values", "table", "show", "insert", "update", "delete", "merge"}

func isPlain(sql []byte) bool { return beginsWith(sql, plainKeywords) }

// plainUntilSync reports whether the rest of the client's pipeline has arrived, and could not tell an
// implicit block from its implicit transaction.
func (c *conn) plainUntilSync() bool {
	parsed, bound := map[string]bool{}, map[string]bool{}
	for data := c.client.In.Bytes(); len(data) >= headerSize; {
		size := messageSize(data)
		if size < headerSize || size > len(data) {
			return false
		}
		first, rest, _ := bytes.Cut(data[headerSize:size], nul)
		second, _, _ := bytes.Cut(rest, nul)
		switch data[0] {
		case 'S':
			return true
		case 'P':
			if parsed[string(first)] = true; !isPlain(second) {
				return false
			}
		case 'B':
			known := c.names.statements.latest(second)
			bound[string(first)] = parsed[string(second)] || known != nil && known.plain
		case 'E':
			plain, seen := bound[string(first)]
			if known := c.names.portals.live[string(first)]; !seen && known != nil && known.source != nil {
				plain = known.source.plain
			}
			if !plain {
				return false
			}
		case 'D', 'C', 'H':
		default:
			return false
		}
		data = data[size:]
	}
	return false
}
