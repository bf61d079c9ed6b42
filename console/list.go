package console

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

const pageSize = 50

// column is a heading by which a list can be sorted.
type column[Row any] struct {
	title, class string
	compare      func(a, b Row) int
	// descending is the order at the first click.
	descending bool
}

func textColumn[Row any](title, class string, of func(Row) string) column[Row] {
	return column[Row]{title, class, func(a, b Row) int { return cmp.Compare(of(a), of(b)) }, false}
}

func numberColumn[Row any, N cmp.Ordered](title, class string, of func(Row) N) column[Row] {
	return column[Row]{title, "n " + class, func(a, b Row) int { return cmp.Compare(of(a), of(b)) }, true}
}

func (c column[Row]) key() string { return strings.ReplaceAll(strings.ToLower(c.title), " ", "-") }

// list is one page of rows, as the parameters show, q, sort, order and page choose it.
type list[Row any] struct {
	Rows    []Row
	Heads   []head
	Filters []choice
	Search  string
	// Kept are the parameters that a new search leaves as they are.
	Kept            url.Values
	From, To, Total int
	Pages           []choice
}

// head is a column's heading. Order is as aria-sort takes it, or "".
type head struct{ Title, Class, Href, Order string }

// listing describes a kind of list.
type listing[Row any] struct {
	columns []column[Row]
	// sort is the key of the column that is sorted by at first. Ties keep the order in which the rows came.
	sort    string
	filters []filter[Row]
	// text is what a search looks through.
	text func(Row) string
}

func (l listing[Row]) of(f frame, rows []Row) list[Row] {
	result := list[Row]{Search: f.query.Get("q"), Kept: maps.Clone(f.query)}
	result.Kept.Del("q")
	result.Kept.Del("page")
	if words := strings.Fields(strings.ToLower(result.Search)); len(words) > 0 {
		rows = slices.DeleteFunc(slices.Clone(rows), func(row Row) bool {
			text := strings.ToLower(l.text(row))
			return slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
		})
	}
	if l.filters != nil {
		rows, result.Filters = narrow(f, rows, l.filters...)
	}
	rows, result.Heads = l.sorted(f, rows)

	last := max(1, (len(rows)+pageSize-1)/pageSize)
	page, _ := strconv.Atoi(f.query.Get("page")) // Anything else is the first.
	page = min(max(page, 1), last)
	result.From, result.To, result.Total = (page-1)*pageSize+1, min(page*pageSize, len(rows)), len(rows)
	result.Rows = rows[result.From-1 : result.To]
	turn := func(label string, to int) {
		result.Pages = append(result.Pages, choice{Label: label, Href: f.With("page", strconv.Itoa(to))})
	}
	if page > 1 {
		turn("First", 1)
		turn("Previous", page-1)
	}
	if page < last {
		turn("Next", page+1)
		turn("Last", last)
	}
	return result
}

const ascending, descending = "ascending", "descending"

func (l listing[Row]) sorted(f frame, rows []Row) (_ []Row, heads []head) {
	key := f.query.Get("sort")
	if !slices.ContainsFunc(l.columns, func(c column[Row]) bool { return c.key() == key }) {
		key = l.sort
	}
	for _, c := range l.columns {
		h, next := head{Title: c.title, Class: c.class}, ""
		if c.key() == key {
			sign := 1
			if h.Order, next = ascending, descending; f.query.Get("order") == descending || f.query.Get("order") != ascending && c.descending {
				h.Order, next, sign = descending, ascending, -1
			}
			rows = slices.SortedStableFunc(slices.Values(rows), func(a, b Row) int { return sign * c.compare(a, b) })
		}
		h.Href = f.With("sort", c.key(), "order", next)
		heads = append(heads, h)
	}
	return rows, heads
}

// top is the first few rows that pass, by a figure that is largest first.
func top[Row any, N cmp.Ordered](n int, rows []Row, passes func(Row) bool, by func(Row) N) []Row {
	rows = slices.DeleteFunc(slices.Clone(rows), func(row Row) bool { return !passes(row) })
	slices.SortStableFunc(rows, func(a, b Row) int { return cmp.Compare(by(b), by(a)) })
	return rows[:min(n, len(rows))]
}
