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
	if !starts(doc, '{') {
		return nil
	}
	for rest := inside(doc); len(rest) > 0; {
		var name, value []byte
		name, rest = next(rest)
		if value, rest = next(rest); isString(name, key) {
			return value
		}
	}
	return nil
}

// Element is doc -> index. nil is NULL. PostgreSQL treats a scalar as an array of one.
func Element(doc []byte, index int) []byte {
	if starts(doc, '{') {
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
	if starts(doc, '{') {
		return Field(doc, key) != nil
	}
	for element := range Elements(doc) {
		if isString(element, key) {
			return true
		}
	}
	return false
}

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
	depth := 0
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			for i++; i < len(text) && text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
		case '[', '{':
			depth++
		case ']', '}':
			depth--
		case ',', ':':
			if depth == 0 {
				return text[:i], text[min(i+separator, len(text)):]
			}
		}
	}
	return text, nil
}
