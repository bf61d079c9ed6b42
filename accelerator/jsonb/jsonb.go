// Package jsonb takes apart jsonb values that are held as PostgreSQL's output. It slices that text, so a part
// has the bytes that PostgreSQL would print for it. Other text gives a meaningless result, never a panic.
package jsonb

import (
	"bytes"
	"iter"
	"strconv"
)

// separator is the length of ", " and of ": ".
const separator = 2

// Field is doc -> key. nil is NULL.
func Field(doc, key []byte) []byte {
	if !IsObject(doc) {
		return nil
	}
	for rest := inside(doc); len(rest) > 0; {
		var name, value []byte
		if name, rest = next(rest); len(name) < len(key)+2 {
			_, rest = next(rest)
			continue
		}
		// Shorter names come first.
		if name = Text(name); len(name) > len(key) {
			break
		}
		if value, rest = next(rest); bytes.Equal(name, key) {
			return value
		}
	}
	return nil
}

// Members yields each name of an object together with its value.
func Members(doc []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for rest := inside(doc); len(rest) > 0; {
			name, after := next(rest)
			value, after := next(after)
			if !yield(rest[:min(len(name)+separator+len(value), len(rest))]) {
				return
			}
			rest = after
		}
	}
}

// Split takes a member apart.
func Split(member []byte) (name, value []byte) { return next(member) }

// AppendKey appends text that is the same for equal values: theirs, without the zeros that end a fraction.
func AppendKey(dst, doc []byte) []byte {
	for i := 0; i < len(doc); i++ {
		switch start := i; doc[i] {
		case '"':
			i = stringEnd(doc, i)
			dst = append(dst, doc[start:min(i+1, len(doc))]...)
		case '.':
			for i+1 < len(doc) && doc[i+1]-'0' <= 9 {
				i++
			}
			dst = append(dst, bytes.TrimRight(doc[start:i+1], ".0")...)
		default:
			dst = append(dst, doc[i])
		}
	}
	return dst
}

// Element is doc -> index. nil is NULL. PostgreSQL treats a scalar as an array of one.
func Element(doc []byte, index int) []byte {
	if IsObject(doc) {
		return nil
	}
	if index < 0 {
		for range Elements(doc) {
			index++
		}
	}
	for element := range Elements(doc) {
		if index == 0 {
			return element
		}
		index--
	}
	return nil
}

// Has is doc ? key.
func Has(doc, key []byte) bool {
	if IsObject(doc) {
		return Field(doc, key) != nil
	}
	for element := range Elements(doc) {
		if isString(element, key) {
			return true
		}
	}
	return false
}

// IsObject reports whether doc is an object.
func IsObject(doc []byte) bool { return starts(doc, '{') }

// IsArray reports whether doc is an array.
func IsArray(doc []byte) bool { return starts(doc, '[') }

// Elements yields the elements of an array. Anything else yields itself.
func Elements(doc []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		rest := doc
		if IsArray(doc) {
			rest = inside(doc)
		}
		for len(rest) > 0 {
			var element []byte
			if element, rest = next(rest); !yield(element) {
				return
			}
		}
	}
}

// Text is doc #>> '{}'. nil is NULL.
func Text(doc []byte) []byte {
	if string(doc) == "null" {
		return nil
	}
	if !starts(doc, '"') {
		return doc
	}
	if bytes.IndexByte(doc, '\\') < 0 {
		return inside(doc)
	}
	// The escapes that PostgreSQL writes are all Go's too.
	text, _ := strconv.Unquote(string(doc))
	return []byte(text)
}

func isString(value, text []byte) bool {
	return len(value) >= len(text)+2 && value[0] == '"' && bytes.Equal(Text(value), text)
}

func starts(doc []byte, c byte) bool { return len(doc) >= 2 && doc[0] == c }

func inside(doc []byte) []byte { return doc[1 : len(doc)-1] }

// next cuts one key or value, and the separator after it, from the inside of a container.
func next(text []byte) (value, rest []byte) {
	end := valueEnd(text)
	return text[:end], text[min(end+separator, len(text)):]
}

func valueEnd(text []byte) int {
	depth := 0
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			i = stringEnd(text, i)
		case '[', '{':
			depth++
		case ']', '}':
			depth--
		case ',', ':':
			if depth == 0 {
				return i
			}
		}
	}
	return len(text)
}

// stringEnd is the place of the quote that closes the one at i.
func stringEnd(text []byte, i int) int {
	for i++; i < len(text) && text[i] != '"'; i++ {
		if text[i] == '\\' {
			i++
		}
	}
	return i
}
