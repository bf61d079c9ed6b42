package sqltext

import (
	"strings"
	"testing"
	"unicode/utf8"

	pg "github.com/pganalyze/pg_query_go/v6"
	"github.com/stretchr/testify/require"

	"accelproxy/internal/budget"
)

func TestDeepOrHugeTextIsRefusedBeforeTheParser(t *testing.T) {
	const n = 50000
	for _, sql := range []string{
		"SELECT " + strings.Repeat("(", n) + "1" + strings.Repeat(")", n),
		"SELECT 1" + strings.Repeat("+1", n),
		"SELECT 1" + strings.Repeat("::int", n),
		"SELECT " + strings.Repeat("NOT ", n) + "true",
		"SELECT 1, 2" + strings.Repeat(" UNION SELECT 1, 2", n),
		"SELECT FROM a" + strings.Repeat(" JOIN a ON x AND y", n),
		"SELECT '" + strings.Repeat("x", MaxBytes) + "'",
	} {
		_, err := Parse(sql)
		require.ErrorIs(t, err, ErrTooComplex, sql[:30])
	}
	_, err := Parse("SELECT 1 IN (0" + strings.Repeat(", -1", n) + ")" + strings.Repeat(" OR a = 1", 2000))
	require.NoError(t, err)
}

func TestParsingKeepsToTheMemoryBudget(t *testing.T) {
	list := "SELECT 1 IN (0" + strings.Repeat(",1", 10_000) + ")"
	budget.SetLimits(20<<20, budget.DefaultDisk)
	defer budget.SetLimits(budget.DefaultMemory, budget.DefaultDisk)
	other, err := Reserve(list)
	require.NoError(t, err)
	_, err = Parse(list)
	require.ErrorIs(t, err, ErrTooComplex)
	_, err = Split(list)
	require.ErrorIs(t, err, ErrTooComplex)
	other.Release()
	_, err = Parse(list)
	require.NoError(t, err)

	budget.SetLimits(0, 0)
	_, err = Parse("CLOSE c")
	require.NoError(t, err, "the proxy must follow short statements, whatever is left")
}

func FuzzComment(f *testing.F) {
	for _, text := range []string{"SELECT 1 /* a */", "'*/'", "'/*'", "*/ ( /*", "*//*", "/*/", "**//", "a /", "-- *"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) || strings.ContainsRune(text, 0) || len(text) > Short {
			return
		}
		tokens, err := Scan(Comment(text) + "x")
		require.NoError(t, err)
		require.Equal(t, "x", (Comment(text) + "x")[tokens[len(tokens)-1].Start:])
		for _, token := range tokens[:len(tokens)-1] {
			require.Equal(t, pg.Token_C_COMMENT, token.Token)
		}
	})
}

func TestSplit(t *testing.T) {
	got, err := Split("SET CURRENT REFRESH AGE ANY;; SELECT ';' /* ; */; -- end")
	require.NoError(t, err)
	require.Equal(t, []string{"SET CURRENT REFRESH AGE ANY", " SELECT ';' /* ; */"}, got)
}

func TestFirstKeyword(t *testing.T) {
	word, rest := FirstKeyword([]byte("/* a /* b */ */ -- c\r\n ((SeLeCt 1))"))
	require.True(t, Is(word, "select"))
	require.Equal(t, " 1))", string(rest))
}

func TestShapeIgnoresLiteralsOnly(t *testing.T) {
	shape := func(sql string) uint64 { return Shape([]byte(sql)) }
	require.Equal(t, shape("SELECT a FROM t1 WHERE b IN (1, 'x')"), shape("SELECT a /*c*/ FROM t1 WHERE b IN (2.5)"))
	require.NotEqual(t, shape("SELECT a FROM t1"), shape("SELECT a FROM t2"))
}

func FuzzGlance(f *testing.F) {
	f.Add([]byte("/* /* */ select 'a' -- x"))
	f.Fuzz(func(t *testing.T, sql []byte) {
		word, rest := FirstKeyword(sql)
		require.LessOrEqual(t, len(word)+len(rest), len(sql))
		require.Equal(t, Shape(sql), Shape(append([]byte(" "), sql...)))
	})
}
