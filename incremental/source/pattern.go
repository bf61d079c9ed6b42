package source

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// The forms of a pattern.
const (
	TableParts  = "schema.table"
	ColumnParts = "schema.table.column"
)

// Patterns match dotted names. * stands for any text. Letter case counts only inside double quotes.
type Patterns [][]*regexp.Regexp

// ParsePatterns reads patterns of the given form. Each text may hold several, with commas between.
func ParsePatterns(texts []string, form string) (Patterns, error) {
	var patterns Patterns
	for _, text := range texts {
		for _, one := range splitUnquoted(text, ',') {
			if one == "" {
				continue
			}
			parts := splitUnquoted(one, '.')
			if len(parts) != strings.Count(form, ".")+1 || slices.Contains(parts, "") || strings.Count(one, `"`)%2 != 0 {
				return nil, fmt.Errorf("%q is not a %s pattern", one, form)
			}
			pattern := make([]*regexp.Regexp, len(parts))
			for i, part := range parts {
				var err error
				if pattern[i], err = compilePart(part); err != nil {
					return nil, fmt.Errorf("%q is not a %s pattern: %w", one, form, err)
				}
			}
			patterns = append(patterns, pattern)
		}
	}
	return patterns, nil
}

func splitUnquoted(text string, separator byte) []string {
	var parts []string
	start, quoted := 0, false
	for i := range len(text) {
		if text[i] == '"' {
			quoted = !quoted
		} else if text[i] == separator && !quoted {
			parts = append(parts, strings.TrimSpace(text[start:i]))
			start = i + 1
		}
	}
	return append(parts, strings.TrimSpace(text[start:]))
}

func compilePart(part string) (*regexp.Regexp, error) {
	expression := "(?s)^"
	for i, piece := range strings.Split(part, `"`) {
		literal := regexp.QuoteMeta(piece)
		switch {
		case i%2 == 1:
			expression += literal
		case piece == "" && i > 0 && i < strings.Count(part, `"`):
			expression += `"`
		default:
			expression += "(?i:" + strings.ReplaceAll(literal, `\*`, ".*") + ")"
		}
	}
	return regexp.Compile(expression + "$")
}

func (p Patterns) match(name ...string) bool {
	return slices.ContainsFunc(p, func(pattern []*regexp.Regexp) bool {
		return slices.EqualFunc(pattern, name, (*regexp.Regexp).MatchString)
	})
}

// Table reports whether a pattern names the table, or a partitioned table above it.
func (p Patterns) Table(t Entry) bool {
	return slices.ContainsFunc(t.Names, func(n Name) bool { return p.match(n[0], n[1]) })
}

// Column does the same for one of the table's columns.
func (p Patterns) Column(t Entry, column string) bool {
	return slices.ContainsFunc(t.Names, func(n Name) bool { return p.match(n[0], n[1], column) })
}
