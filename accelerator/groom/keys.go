package groom

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"accelproxy/incremental"
	"accelproxy/incremental/source"
	"accelproxy/incremental/table"
	"accelproxy/internal/statefile"
)

const (
	// These stand for a list of columns: one leaves the choice to the queries, and one keeps the order of arrival.
	automatic, noKeys = "auto", "none"
	// Keys are picked, for a table of at least pickRows, after each pickQueries of its queries. A key must be
	// filtered on in pickShare of them.
	pickRows, pickQueries, pickShare, pickKeys = 1_000_000, 100, 0.3, 2
)

// rule is one call of set_organizing_keys. It holds names, so that it covers later partitions and reloads.
type rule struct {
	Pattern, Columns string

	tables, columns source.Patterns
}

func loadRules(path string) ([]rule, error) {
	rules, err := statefile.Load[[]rule](path)
	for i := 0; err == nil && i < len(rules); i++ {
		err = rules[i].parse()
	}
	return rules, err
}

func (r *rule) parse() (err error) {
	if r.tables, err = source.ParsePatterns([]string{r.Pattern}, source.TableParts); err != nil || r.is(automatic) || r.is(noKeys) {
		return err
	}
	if r.columns, err = source.ParsePatterns([]string{r.Columns}, "column"); err == nil && len(r.columns) > maxKeys {
		return fmt.Errorf("a table can have up to %d organizing keys", maxKeys)
	}
	return err
}

func (r *rule) is(word string) bool { return strings.EqualFold(strings.TrimSpace(r.Columns), word) }

// keys returns those of the rule's columns that the copy has, and an error if that is not all of them.
func (r *rule) keys(c incremental.Copy) (keys []int16, err error) {
	for i, pattern := range r.columns {
		named := slices.DeleteFunc(slices.Clone(c.Table.Columns), func(column table.Column) bool {
			return !pattern[0].MatchString(columnName(c, column.Number))
		})
		if len(named) != 1 || slices.Contains(keys, named[0].Number) {
			err = fmt.Errorf("key %d of %q must name one more of the copied columns of %s", i+1, r.Columns, c.Source.Names[0])
		} else {
			keys = append(keys, named[0].Number)
		}
	}
	return keys, err
}

func columnName(c incremental.Copy, number int16) string { return c.Source.Attributes[number-1].Name }

func copied(c incremental.Copy, keys []int16) []int16 {
	return slices.DeleteFunc(slices.Clone(keys), func(key int16) bool {
		return !slices.ContainsFunc(c.Table.Columns, func(column table.Column) bool { return column.Number == key })
	})
}

// usage counts a table's recent queries, and those that filter on each column.
type usage struct {
	queries  int
	filtered map[int16]int
}

// pick keeps the keys in use while they earn half the share that a new one needs, so that the choice is steady.
func (u *usage) pick(current []int16) []int16 {
	share := func(key int16) float64 {
		if slices.Contains(current, key) {
			return 2 * float64(u.filtered[key]) / float64(u.queries)
		}
		return float64(u.filtered[key]) / float64(u.queries)
	}
	keys := slices.DeleteFunc(slices.Sorted(maps.Keys(u.filtered)), func(key int16) bool { return share(key) < pickShare })
	if len(keys) == 0 {
		return current
	}
	slices.SortStableFunc(keys, func(a, b int16) int { return cmp.Compare(share(b), share(a)) })
	return slices.Sorted(slices.Values(keys[:min(len(keys), pickKeys)]))
}
