package source

import (
	"maps"
	"slices"
	"sync"

	"accelproxy/internal/statefile"
)

// Exclusions are the columns that must not leave the source. A column stays excluded when it or its table is
// renamed, for as long as its pattern is configured.
type Exclusions struct {
	path     string
	texts    []string
	patterns []Patterns
	mu       sync.Mutex
	// matched has the columns that each pattern has matched so far, by table.
	matched map[string]map[uint32][]int16
}

// LoadExclusions parses patterns, and reads what they matched before from a file.
func LoadExclusions(texts []string, path string) (*Exclusions, error) {
	saved, err := statefile.Load[map[string]map[uint32][]int16](path)
	if err != nil {
		return nil, err
	}
	x := &Exclusions{path: path, texts: texts, matched: map[string]map[uint32][]int16{}}
	for _, text := range texts {
		patterns, err := ParsePatterns([]string{text}, ColumnParts)
		if err != nil {
			return nil, err
		}
		x.patterns, x.matched[text] = append(x.patterns, patterns), map[uint32][]int16{}
		maps.Copy(x.matched[text], saved[text])
	}
	return x, nil
}

// None reports that nothing is excluded.
func (x *Exclusions) None() bool { return len(x.texts) == 0 }

// Names reports whether a pattern names a column of the table.
func (x *Exclusions) Names(e Entry, column string) bool {
	return slices.ContainsFunc(x.patterns, func(p Patterns) bool { return p.Column(e, column) })
}

// Of returns the numbers of a table's excluded columns, and remembers them.
func (x *Exclusions) Of(d Description) (numbers []int16, err error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	numbers, grown := x.match(d)
	if grown {
		err = statefile.Save(x.path, x.matched)
	}
	return numbers, err
}

// Peek is Of without writing the file.
func (x *Exclusions) Peek(d Description) []int16 {
	x.mu.Lock()
	defer x.mu.Unlock()
	numbers, _ := x.match(d)
	return numbers
}

func (x *Exclusions) match(d Description) (numbers []int16, grown bool) {
	for i, text := range x.texts {
		matched := x.matched[text]
		for _, a := range d.Attributes {
			if !a.Dropped && x.patterns[i].Column(d.Entry, a.Name) && !slices.Contains(matched[d.OID], a.Number) {
				matched[d.OID], grown = append(matched[d.OID], a.Number), true
			}
		}
		numbers = append(numbers, matched[d.OID]...)
	}
	return numbers, grown
}
