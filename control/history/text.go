package history

import (
	"strconv"
	"strings"
	"sync"

	pg "github.com/pganalyze/pg_query_go/v6"

	"accelproxy/internal/sqltext"
)

const (
	// maxSQL is the longest statement whose text is kept, and maxText is where a list cuts it.
	maxSQL     = 256 << 10
	maxText    = 8 << 10
	unreadable = "(not shown: too long, or not valid SQL)"
)

// lazyText leaves the parse to the first reader.
func lazyText(sql string) func() string {
	if len(sql) > maxSQL {
		return func() string { return unreadable }
	}
	own := strings.Clone(sql)
	return sync.OnceValue(func() string { return fullText(own) })
}

// Text puts parameters in place of literals, and drops comments, which can hold data too.
// It cuts a long statement.
func Text(sql string) string { return cut(fullText(sql)) }

func cut(text string) string {
	if len(text) <= maxText {
		return text
	}
	return strings.ToValidUTF8(text[:maxText], "") + "…"
}

func fullText(sql string) string {
	if len(sql) > maxSQL {
		return unreadable
	}
	normal, err := sqltext.Normalize(sql)
	if err != nil {
		return unreadable
	}
	tokens, err := sqltext.Scan(normal)
	if err != nil {
		return unreadable
	}
	var text strings.Builder
	var end int32
	for _, t := range tokens {
		word := normal[t.Start:t.End]
		switch t.Token {
		case pg.Token_SQL_COMMENT, pg.Token_C_COMMENT, pg.Token_ASCII_59:
			continue
		case pg.Token_SCONST, pg.Token_USCONST, pg.Token_BCONST, pg.Token_XCONST:
			word = "'?'" // Normalize leaves those of utility statements
		default:
		}
		if t.Start > end && text.Len() > 0 {
			text.WriteByte(' ')
		}
		text.WriteString(word)
		end = t.End
	}
	return text.String()
}

// ShapeName is a shape as the views and procedures spell it.
func ShapeName(shape uint64) string { return strconv.FormatUint(shape, 16) }
