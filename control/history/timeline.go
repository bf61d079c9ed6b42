package history

import (
	"slices"
	"time"
)

// Range is how far back a Timeline is read.
type Range int

// The ranges.
const (
	Minutes Range = iota
	Hour
	Day
	Week
	rangeCount
)

// Ranges lists them, shortest first.
var Ranges = [rangeCount]Range{Minutes, Hour, Day, Week}

// Length is the time that it covers.
func (r Range) Length() time.Duration {
	return [rangeCount]time.Duration{10 * time.Minute, time.Hour, 24 * time.Hour, 7 * 24 * time.Hour}[r]
}

func (r Range) String() string { return [rangeCount]string{"10m", "1h", "24h", "7d"}[r] }

// Step is the length of a slot, where the range has so many.
func (r Range) Step(slots int) time.Duration { return r.Length() / time.Duration(slots) }

// Slot holds what happened in one step of a range.
type Slot[T any] struct {
	// Start is in Unix seconds.
	Start int64 `json:"start"`
	Value T     `json:"value"`
}

// Timeline keeps a week in bounded space: each range has the same number of slots, oldest first, and none for a
// step in which nothing happened.
type Timeline[T any] [rangeCount][]Slot[T]

// At returns the present slot's value in each range, to be added to.
func (t *Timeline[T]) At(now time.Time, slots int) (values [rangeCount]*T) {
	for _, r := range Ranges {
		start := now.Unix() - now.Unix()%int64(r.Step(slots).Seconds())
		if n := len(t[r]); n == 0 || t[r][n-1].Start != start {
			// What seems to lie ahead was noted before the clock was put back.
			t[r] = slices.DeleteFunc(t[r], func(s Slot[T]) bool { return s.Start > start || expired(s.Start, r, now, slots) })
		}
		if n := len(t[r]); n == 0 || t[r][n-1].Start != start {
			t[r] = append(t[r], Slot[T]{Start: start})
		}
		values[r] = &t[r][len(t[r])-1].Value
	}
	return values
}

func expired(start int64, r Range, now time.Time, slots int) bool {
	return now.Sub(time.Unix(start, 0)) >= r.Length()+r.Step(slots)
}

// Within returns the slots that reach into a range. They are the timeline's own.
func (t *Timeline[T]) Within(r Range, now time.Time, slots int) []Slot[T] {
	kept := t[r]
	for len(kept) > 0 && expired(kept[0].Start, r, now, slots) {
		kept = kept[1:]
	}
	return kept
}

// Clone returns a timeline that shares nothing with this one.
func (t *Timeline[T]) Clone() (c Timeline[T]) {
	for r := range t {
		c[r] = slices.Clone(t[r])
	}
	return c
}
