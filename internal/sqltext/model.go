package sqltext

// MayStoreQuery guesses whether a statement is an INSERT … SELECT or a CREATE TABLE AS. It reads an
// INSERT … VALUES only as far as that word.
func MayStoreQuery(sql []byte) bool {
	first, rest := FirstKeyword(sql)
	inserts := Is(first, "insert")
	if creates := Is(first, "create") && createsTable(rest); !inserts && !creates {
		return false
	}
	for len(rest) > 0 {
		var word []byte
		switch word, rest = FirstKeyword(rest); {
		case Is(word, "select"):
			return true
		case inserts && Is(word, "values"):
			return false
		case len(word) == 0 && len(rest) > 0:
			rest = rest[1:]
		}
	}
	return false
}

func createsTable(rest []byte) bool {
	for {
		var word []byte
		word, rest = FirstKeyword(rest)
		if !Is(word, "temp") && !Is(word, "temporary") && !Is(word, "unlogged") && !Is(word, "local") && !Is(word, "global") {
			return Is(word, "table")
		}
	}
}
