package validate

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

const (
	// tolerance is how far apart two floats may be, as a share of the larger.
	tolerance = 0.0001
	// floatNoise is what floats that cancel out may leave behind.
	floatNoise = 1e-6
)

func near(x, y float64) bool {
	return math.Abs(x-y) <= max(tolerance*max(math.Abs(x), math.Abs(y)), floatNoise)
}

// answers are the digests of both sides.
type answers struct{ source, copy *digest }

func (a answers) sameRows() bool { return a.source.rows == a.copy.rows && a.source.bag == a.copy.bag }

func (a answers) same(ordered bool) bool {
	return a.sameRows() && (!ordered || a.source.sequence.Sum64() == a.copy.sequence.Sum64())
}

// apart names what differs by more than its column's strictness allows, if anything does. Order does not count.
func (a answers) apart() string {
	if a.source.rows != a.copy.rows {
		return "the row counts differ"
	}
	if columns := a.columnsApart(); columns != nil {
		return fmt.Sprintf("the values of column %d differ", columns[0]+1)
	}
	if a.source.groupBag != a.copy.groupBag || a.source.whole() && !a.groupsNear() {
		return "each column has the right values, but in the wrong rows"
	}
	return ""
}

// columnsApart lists those that differ even when each is taken by itself.
func (a answers) columnsApart() (columns []int) {
	for i, s := range a.source.columns {
		c := a.copy.columns[i]
		alike := math.Abs(s.sum-c.sum) <= max(tolerance*max(s.magnitude, c.magnitude), floatNoise)
		if a.source.whole() {
			alike = slices.EqualFunc(slices.Sorted(slices.Values(s.numbers)), slices.Sorted(slices.Values(c.numbers)), near)
		}
		if s.bag != c.bag || !alike {
			columns = append(columns, i)
		}
	}
	return columns
}

// inOrder is asked of sorted answers that are not apart. Rows may change places only where floats are nearly tied.
func (a answers) inOrder() bool {
	if a.sameRows() {
		return a.same(true)
	}
	for i, s := range a.source.columns {
		both := slices.Concat(s.numbers, a.copy.columns[i].numbers)
		// A constant is in order whatever the rows do.
		if len(slices.Compact(both)) > 1 && slices.EqualFunc(s.numbers, a.copy.columns[i].numbers, near) {
			return true
		}
	}
	return a.source.groupSequence.Sum64() == a.copy.groupSequence.Sum64()
}

// groupsNear pairs each row with one of its own group on the other side. The sides have the same groups.
func (a answers) groupsNear() bool {
	source, copied := a.source.byGroup(), a.copy.byGroup()
	for start, end := 0, 1; end <= len(source); end++ {
		if end == len(source) || a.source.groups[source[end]] != a.source.groups[source[start]] {
			if !a.rowsNear(source[start:end], copied[start:end], 0) {
				return false
			}
			start = end
		}
	}
	return true
}

// byGroup lists the rows' numbers in the order of their groups.
func (d *digest) byGroup() []int {
	rows := make([]int, len(d.groups))
	for i := range rows {
		rows[i] = i
	}
	slices.SortFunc(rows, func(i, j int) int { return cmp.Compare(d.groups[i], d.groups[j]) })
	return rows
}

// rowsNear pairs rows by one column after another. Noise can swap rows that are near in a column, so the next decides among those.
func (a answers) rowsNear(source, copied []int, column int) bool {
	for column < len(a.source.columns) && a.source.columns[column].strictness != approximate {
		column++
	}
	if column == len(a.source.columns) {
		return true
	}
	s, c := a.source.columns[column].numbers, a.copy.columns[column].numbers
	slices.SortFunc(source, func(i, j int) int { return cmp.Compare(s[i], s[j]) })
	slices.SortFunc(copied, func(i, j int) int { return cmp.Compare(c[i], c[j]) })
	for start, at := 0, 0; at < len(source); at++ {
		if !near(s[source[at]], c[copied[at]]) {
			return false
		}
		if end := at + 1; end == len(source) || !near(s[source[at]], s[source[end]]) && !near(c[copied[at]], c[copied[end]]) {
			if !a.rowsNear(source[start:end], copied[start:end], column+1) {
				return false
			}
			start = end
		}
	}
	return true
}
