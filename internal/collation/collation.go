// Package collation orders text, changes its case and classes its characters with this machine's C library or ICU,
// as PostgreSQL does with its own. A Collation is to be trusted only once its Digest equals the source's.
package collation

import (
	"bytes"
	"fmt"
	"strings"
	"sync"
	"unicode"
)

// Spec names a collation. Provider is pg_collation's, and Version is that of the provider's library.
type Spec struct {
	Provider, Version string
	// Collate is the locale that orders, and Ctype the one that knows characters. ICU has only the first.
	Collate, Ctype string
}

func (s Spec) String() string {
	return strings.Join([]string{s.Provider, s.Version, s.Collate, s.Ctype}, " ")
}

// provider is a locale of one library. It serves many goroutines at once.
type provider interface {
	compare(a, b []byte) int
	appendCase(dst, text []byte, upper bool) []byte
	caseOf(r rune, upper bool) rune
	// members marks those of some characters that are in the class d, s or w.
	members(class byte, among []rune) []bool
}

// Collation is a deterministic collation.
type Collation struct {
	// Spec is the text that Open takes.
	Spec string

	provider provider
	classes  map[byte]func() string
	digest   func() string
}

// opened keeps every collation for good: there are few, and queries name them by text.
var opened sync.Map

// Open takes the text of a Spec. It fails unless this machine has that locale in that version.
func Open(spec string) (*Collation, error) {
	once, ok := opened.Load(spec)
	if !ok {
		once, _ = opened.LoadOrStore(spec, sync.OnceValues(func() (*Collation, error) { return open(spec) }))
	}
	return once.(func() (*Collation, error))() //nolint:forcetypeassert // nothing else is stored
}

func open(spec string) (_ *Collation, err error) {
	words := strings.Split(spec, " ")
	// The C library would take a name with a slash for a file's.
	if len(words) != 4 || strings.Contains(spec, "/") {
		return nil, fmt.Errorf("%q names no locale", spec)
	}
	c := &Collation{Spec: spec, classes: map[byte]func() string{}}
	if c.provider, err = openProvider(Spec{words[0], words[1], words[2], words[3]}); err != nil {
		return nil, err
	}
	for _, class := range []byte(classNames) {
		c.classes[class] = sync.OnceValue(func() string { return c.ranges(class) })
	}
	c.digest = sync.OnceValue(c.selfTest)
	return c, nil
}

// Compare breaks the locale's ties by bytes.
func (c *Collation) Compare(a, b []byte) int {
	if bytes.Equal(a, b) {
		return 0
	}
	if order := c.provider.compare(a, b); order != 0 {
		return order
	}
	return bytes.Compare(a, b)
}

// AppendLower appends what lower() gives.
func (c *Collation) AppendLower(dst, text []byte) []byte {
	return c.provider.appendCase(dst, text, false)
}

// AppendUpper appends what upper() gives.
func (c *Collation) AppendUpper(dst, text []byte) []byte {
	return c.provider.appendCase(dst, text, true)
}

// Cases returns the two characters that one stands for in a regular expression that ignores case.
func (c *Collation) Cases(r rune) (lower, upper rune) {
	return c.provider.caseOf(r, false), c.provider.caseOf(r, true)
}

const classNames = "dsw"

// Class returns the characters of \d, \s or \w, as they stand between brackets in a pattern of RE2.
func (c *Collation) Class(name byte) string { return c.classes[name]() }

func (c *Collation) ranges(class byte) string {
	all := make([]rune, unicode.MaxRune+1)
	for r := range all {
		all[r] = rune(r)
	}
	members := append(c.provider.members(class, all), false)
	var text strings.Builder
	for r := range all {
		if members[r] && (r == 0 || !members[r-1]) {
			fmt.Fprintf(&text, `\x{%x}-`, r)
		}
		if members[r] && !members[r+1] {
			fmt.Fprintf(&text, `\x{%x}`, r)
		}
	}
	return text.String()
}
