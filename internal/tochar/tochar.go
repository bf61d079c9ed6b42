// Package tochar formats a timestamp as to_char does, for the common keys, which no locale changes.
package tochar

import (
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	day = 24 * time.Hour
	// nameWidth is the length of the longest month and day.
	nameWidth = 9
	// Beyond these years, the keys' widths and signs change.
	firstYear, lastYear = 1001, 9998
)

// key is a number of some width, or a name whose case follows the key's own.
type key struct {
	text   string
	grain  time.Duration
	width  int
	number func(time.Time) int
	name   func(time.Time) string
}

// keys come before any that they start with. One without a grain is not covered.
var keys = []key{
	{text: "YYYY", grain: day, width: 4, number: time.Time.Year},
	{text: "YYY"},
	{text: "YY", grain: day, width: 2, number: func(t time.Time) int { return t.Year() % 100 }},
	{text: "IYYY", grain: day, width: 4, number: func(t time.Time) int { year, _ := t.ISOWeek(); return year }},
	{text: "IW", grain: day, width: 2, number: func(t time.Time) int { _, week := t.ISOWeek(); return week }},
	{text: "IDDD"},
	{text: "ID", grain: day, number: func(t time.Time) int { return (int(t.Weekday())+6)%7 + 1 }},
	{text: "Q", grain: day, number: func(t time.Time) int { return (int(t.Month()) + 2) / 3 }},
	{text: "Month", grain: day, width: nameWidth, name: func(t time.Time) string { return t.Month().String() }},
	{text: "Mon", grain: day, name: func(t time.Time) string { return t.Month().String()[:3] }},
	{text: "MM", grain: day, width: 2, number: func(t time.Time) int { return int(t.Month()) }},
	{text: "WW", grain: day, width: 2, number: func(t time.Time) int { return (t.YearDay() + 6) / 7 }},
	{text: "Day", grain: day, width: nameWidth, name: func(t time.Time) string { return t.Weekday().String() }},
	{text: "Dy", grain: day, name: func(t time.Time) string { return t.Weekday().String()[:3] }},
	{text: "DDD", grain: day, width: 3, number: time.Time.YearDay},
	{text: "DD", grain: day, width: 2, number: time.Time.Day},
	{text: "D", grain: day, number: func(t time.Time) int { return int(t.Weekday()) + 1 }},
	{text: "HH24", grain: time.Hour, width: 2, number: time.Time.Hour},
	{text: "HH12", grain: time.Hour, width: 2, number: hour12},
	{text: "HH", grain: time.Hour, width: 2, number: hour12},
	{text: "AM", grain: time.Hour, name: half},
	{text: "PM", grain: time.Hour, name: half},
	{text: "MI", grain: time.Minute, width: 2, number: time.Time.Minute},
	{text: "SSSS"},
	{text: "SS", grain: time.Second, width: 2, number: time.Time.Second},
	{text: "MS", grain: time.Millisecond, width: 3, number: func(t time.Time) int { return t.Nanosecond() / 1e6 }},
	{text: "US", grain: time.Microsecond, width: 6, number: func(t time.Time) int { return t.Nanosecond() / 1e3 }},
}

func hour12(t time.Time) int { return (t.Hour()+11)%12 + 1 }

func half(t time.Time) string { return [...]string{"AM", "PM"}[t.Hour()/12] }

// Format is a parsed format.
type Format struct {
	// Grain is the unit within which the result cannot change.
	Grain  time.Duration
	pieces []piece
}

// piece is a key as it was written, or else plain text.
type piece struct {
	key
	upper, lower bool
}

// Parse is false for a format with a letter that is neither quoted nor part of a covered key.
func Parse(format string) (f Format, ok bool) {
	f.Grain = day
	for format != "" {
		var p piece
		if p, format, ok = cut(format); !ok {
			break
		}
		if f.pieces = append(f.pieces, p); p.grain > 0 {
			f.Grain = min(f.Grain, p.grain)
		}
	}
	return f, ok
}

func cut(format string) (p piece, rest string, ok bool) {
	switch c := format[0]; {
	case c == '"':
		p.text, rest, ok = strings.Cut(format[1:], `"`)
		return p, rest, ok && !strings.Contains(p.text, `\`)
	case c|' ' < 'a' || c|' ' > 'z':
		p.text = format[:1]
		return p, format[1:], c != '\\'
	}
	fill := !strings.HasPrefix(format, "FM") && !strings.HasPrefix(format, "fm")
	if !fill {
		format = format[len("FM"):]
	}
	at := slices.IndexFunc(keys, func(k key) bool {
		p.upper, p.lower = strings.HasPrefix(format, strings.ToUpper(k.text)), strings.HasPrefix(format, strings.ToLower(k.text))
		return p.upper || p.lower || strings.HasPrefix(format, k.text)
	})
	if at < 0 {
		return p, "", false
	}
	// FM does not shorten a fraction of a second.
	if p.key = keys[at]; !fill && p.grain >= time.Second {
		p.width = 0
	}
	return p, format[len(p.text):], p.grain > 0
}

// Append gives nil for a year that is not covered.
func (f Format) Append(dst []byte, t time.Time) []byte {
	if year := t.Year(); year < firstYear || year > lastYear {
		return nil
	}
	for i := range f.pieces {
		switch p := &f.pieces[i]; {
		case p.number != nil:
			var room [8]byte
			digits := strconv.AppendInt(room[:0], int64(p.number(t)), 10)
			dst = append(append(dst, "000000"[:max(p.width-len(digits), 0)]...), digits...)
		case p.name != nil:
			name := p.name(t)
			for _, c := range []byte(name) {
				dst = append(dst, p.cased(c))
			}
			dst = append(dst, "         "[:max(p.width-len(name), 0)]...)
		default:
			dst = append(dst, p.text...)
		}
	}
	return dst
}

func (p *piece) cased(letter byte) byte {
	switch {
	case p.upper:
		return letter &^ ' '
	case p.lower:
		return letter | ' '
	}
	return letter
}
