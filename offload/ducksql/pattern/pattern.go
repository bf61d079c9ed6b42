// Package pattern translates PostgreSQL's regular expressions for RE2, which DuckDB runs. It takes only what means
// the same to both: no back-references, look-around, word boundaries, embedded options or named classes.
package pattern

import (
	"cmp"
	"fmt"
	"regexp"
	"regexp/syntax"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"accelproxy/internal/collation"
)

const (
	// widestFolded bounds a range whose characters are each given their other case.
	widestFolded = 1000
	// mostWideClasses bounds the uses of \w, each of which is hundreds of ranges, so that RE2 can compile them.
	mostWideClasses = 16
	unbounded       = -1
)

const (
	characterSyntax = `(?:\\[!-/:-@\[-` + "`" + `{-~tnr]|[^\\\[\]-])`
	memberSyntax    = `\\[dsw]|(` + characterSyntax + `)(?:-(` + characterSyntax + `))?`
	atomSyntax      = `\\[!-/:-@\[-` + "`" + `{-~tnrdswDSW]|\[\^?-?(?:` + memberSyntax + `)+-?\]|[^\\\[\](){}*+?|^$]|\)`
)

var (
	memberRule = regexp.MustCompile(memberSyntax)
	tokenRule  = regexp.MustCompile(`^(?:(?P<mark>\(\?:|[(|^$])|(?P<atom>` + atomSyntax + `)(?P<count>[*+?]|\{\d\d?(?:,\d?\d?)?\})?(?P<lazy>\?)?)`)
)

// token is a character or a set of them with its quantifier, or one of ( (?: ) | ^ $.
type token struct {
	mark string
	// literal is the one character that it matches, or 0.
	literal     rune
	least, most int
	lazy        bool
}

// Pattern is a translated regular expression.
type Pattern struct {
	RE2 string
	// OnlyASCII says that the translation holds only for ASCII text, for want of the collation's classes.
	OnlyASCII bool
	// Groups counts the capturing parentheses.
	Groups int

	tokens []token
}

type translator struct {
	Pattern
	locale     *collation.Collation
	ignoreCase bool
	wide       int
	failed     bool
}

// Translate is false for what it does not take, and for all that PostgreSQL would reject. locale may be nil. With
// ignoreCase, the collation must change the case of ASCII as C does.
func Translate(text string, ignoreCase bool, locale *collation.Collation) (*Pattern, bool) {
	t := translator{locale: locale, ignoreCase: ignoreCase}
	var re2 strings.Builder
	for rest := text; rest != ""; {
		match := tokenRule.FindStringSubmatch(rest)
		if match == nil {
			return nil, false
		}
		part := func(name string) string { return match[tokenRule.SubexpIndex(name)] }
		re2.WriteString(t.token(part("mark"), part("atom"), part("count"), part("lazy")))
		rest = rest[len(match[0]):]
	}
	if t.wide > mostWideClasses {
		return Translate(text, ignoreCase, nil)
	}
	t.RE2 = "(?s)" + re2.String()
	_, err := syntax.Parse(t.RE2, syntax.Perl)
	return &t.Pattern, err == nil && !t.failed
}

func (t *translator) token(mark, atom, count, lazy string) string {
	next := token{mark: mark, lazy: lazy != ""}
	next.least, next.most = bounds(count)
	re2, wide := mark, t.wide
	switch {
	case mark == "(":
		t.Groups++
	case mark != "":
	case atom == ")":
		next.mark, re2, wide = atom, atom, 0
	case atom == ".":
		re2 = atom
	case atom[0] == '[':
		re2 = t.bracket(atom[1 : len(atom)-1])
	case atom[0] == '\\' && strings.Contains("dsw", atom[1:]):
		re2 = "[" + t.class(atom[1]) + "]"
	case atom[0] == '\\' && strings.Contains("DSW", atom[1:]):
		re2 = "[^" + t.class(atom[1]-'A'+'a') + "]"
	default:
		r := character(atom)
		if re2 = quote(r); t.span(r, r) == re2 {
			next.literal = r
		} else {
			re2 = "[" + t.span(r, r) + "]"
		}
	}
	t.wide += (t.wide - wide) * (max(next.least, next.most, 1) - 1)
	t.tokens = append(t.tokens, next)
	return re2 + count + lazy
}

func bounds(count string) (least, most int) {
	switch count {
	case "":
		return 1, 1
	case "?":
		return 0, 1
	case "*":
		return 0, unbounded
	case "+":
		return 1, unbounded
	}
	from, to, open := strings.Cut(strings.Trim(count, "{}"), ",")
	if least, _ = strconv.Atoi(from); !open {
		return least, least
	}
	most, _ = strconv.Atoi(cmp.Or(to, strconv.Itoa(unbounded)))
	return least, most
}

func character(text string) rune {
	r, _ := utf8.DecodeLastRuneInString(text)
	if at := strings.IndexRune("tnr", r); text[0] == '\\' && at >= 0 {
		return rune("\t\n\r"[at])
	}
	return r
}

func quote(r rune) string {
	if r < utf8.RuneSelf && !unicode.IsLetter(r) && !unicode.IsDigit(r) {
		return fmt.Sprintf(`\x%02x`, r)
	}
	return string(r)
}

func (t *translator) bracket(inside string) string {
	re2 := "["
	if rest, negated := strings.CutPrefix(inside, "^"); negated {
		re2, inside = "[^", rest
	}
	// With nothing after it, the caret is no member: the bracket that follows is.
	t.failed = t.failed || inside == ""
	if memberRule.ReplaceAllString(inside, "") != "" {
		re2 += quote('-')
	}
	for _, member := range memberRule.FindAllStringSubmatch(inside, -1) {
		if member[1] == "" {
			re2 += t.class(member[0][1])
		} else {
			re2 += t.span(character(member[1]), character(cmp.Or(member[2], member[1])))
		}
	}
	return re2 + "]"
}

func (t *translator) class(name byte) string {
	if t.locale == nil {
		// The providers differ even on which ASCII characters are spaces.
		t.OnlyASCII, t.failed = true, t.failed || name == 's'
		return `\` + string(name)
	}
	if name == 'w' {
		t.wide++
	}
	return t.locale.Class(name)
}

// span prints a range of characters, and their other cases if those count.
func (t *translator) span(low, high rune) string {
	re2 := quote(low)
	if high != low {
		re2 += "-" + quote(high)
	}
	if !t.ignoreCase {
		return re2
	}
	if t.failed = t.failed || high-low > widestFolded || high >= utf8.RuneSelf && t.locale == nil; t.failed {
		return re2
	}
	for r := low; r <= high; r++ {
		lower, upper := unicode.ToLower(r), unicode.ToUpper(r)
		if r >= utf8.RuneSelf {
			lower, upper = t.locale.Cases(r)
		}
		// Whether a letter in title case matches itself depends on PostgreSQL's version.
		t.failed = t.failed || r != lower && r != upper
		if other := lower + upper - r; other < low || other > high {
			re2 += quote(other)
		}
	}
	return re2
}
