package collation

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// pieces are ordered in pairs. They are what locales and their versions are known to differ on: punctuation, digits,
// accents, contractions, expansions, and characters that are ignored. Czech in order of numbers fails on the Arabic digit,
// where ICU's comparison and the sort keys that PostgreSQL also uses disagree.
var pieces = strings.Split("a,A,b,c,h,ch,I,i,l,s,ss,v,w,y,z, ,-,_,.,',/,$,1,2,10,٣,ä,å,aa,æ,é,É,e\u0301,ñ,ö,ß,ı,İ,·,и,й,Я,ё,Σ,ς,ά,เ,ก,あ,ア,中,한,ع,\u200b,👍", ",")

// spans are the characters whose cases and classes are tested: all of each block in which any has a case, and a few
// of the others. Each is a first, a last and a step.
var spans = [][3]rune{
	{1, 0x5ff, 1}, {0x10a0, 0x10ff, 1}, {0x13a0, 0x13ff, 1}, {0x1c80, 0x24ff, 1}, {0x2c00, 0x2d2f, 1}, {0xa640, 0xa7ff, 1}, {0xab30, 0xabbf, 1},
	{0xfb00, 0xfb1f, 1}, {0xff00, 0xff5f, 1}, {0x10400, 0x105ff, 1}, {0x10c80, 0x10d8f, 1}, {0x118a0, 0x118ff, 1}, {0x16e40, 0x16edf, 1},
	{0x1e900, 0x1e95f, 1}, {0x600, 0xd7ff, 53}, {0xe000, 0x333ff, 211},
}

// orderedEvery is the share of those characters that are also ordered.
const orderedEvery = 11

// SelfTestSQL is the query that gives the source's Digest for a collation's quoted name. It is for a session with
// pg_catalog alone in its search path.
func SelfTestSQL(name string) string {
	var series, quoted []string
	for _, s := range spans {
		series = append(series, fmt.Sprintf("(%d, %d, %d)", s[0], s[1], s[2]))
	}
	for _, piece := range pieces {
		quoted = append(quoted, "$$"+strings.ReplaceAll(piece, "$", "$$ || chr(36) || $$")+"$$")
	}
	return fmt.Sprintf(`WITH letter AS (SELECT DISTINCT n FROM (VALUES %s) AS span(a, z, step), generate_series(a, z, step) AS n),
piece AS (SELECT unnest(ARRAY[%s]) AS p),
word AS (SELECT l.p || r.p AS w FROM piece l, piece r UNION ALL SELECT chr(n) FROM letter WHERE n %% %d = 0),
sorted AS (SELECT string_agg(w, ' ' ORDER BY w COLLATE %[4]s) AS words FROM word),
sample AS (SELECT (string_agg(chr(n), '' ORDER BY n) || (TABLE sorted)) COLLATE %[4]s AS t FROM letter)
SELECT encode(sha256(convert_to(concat(t, lower(t), upper(t), regexp_replace(t, $$\D+$$, '', 'g'), regexp_replace(t, $$\S+$$, '', 'g'),
  regexp_replace(t, $$\W+$$, '', 'g')), 'UTF8')), 'hex') FROM sample`, strings.Join(series, ", "), strings.Join(quoted, ", "), orderedEvery, name)
}

// Digest sums up how the collation treats some thousands of texts.
func (c *Collation) Digest() string { return c.digest() }

func (c *Collation) selfTest() string {
	var letters []rune
	for _, s := range spans {
		for r := s[0]; r <= s[1]; r += s[2] {
			letters = append(letters, r)
		}
	}
	letters = slices.Compact(slices.Sorted(slices.Values(letters)))
	var words [][]byte
	for _, left := range pieces {
		for _, right := range pieces {
			words = append(words, []byte(left+right))
		}
	}
	for _, r := range letters {
		if r%orderedEvery == 0 {
			words = append(words, utf8.AppendRune(nil, r))
		}
	}
	slices.SortFunc(words, c.Compare)
	sample := append([]byte(string(letters)), bytes.Join(words, []byte(" "))...)
	all := c.AppendUpper(c.AppendLower(slices.Clone(sample), sample), sample)
	among := bytes.Runes(sample)
	for _, name := range []byte(classNames) {
		for i, member := range c.provider.members(name, among) {
			if member {
				all = utf8.AppendRune(all, among[i])
			}
		}
	}
	return fmt.Sprintf("%x", sha256.Sum256(all))
}
