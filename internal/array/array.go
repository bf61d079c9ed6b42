// Package array reads and writes the elements of arrays that are held as PostgreSQL's output. Other text gives a
// meaningless result, never a panic.
package array

import (
	"bytes"
	"iter"
)

const null = "NULL"

// Elements yields the elements of all dimensions in order. nil is NULL.
func Elements(array []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		// Bounds may come before the first brace.
		for i := bytes.IndexByte(array, '{') + 1; i < len(array); i++ {
			if c := array[i]; c == '{' || c == '}' || c == ',' {
				continue
			}
			element, length := first(array[i:])
			if i += length; !yield(element) {
				return
			}
		}
	}
}

// first reads the element that starts a text.
func first(text []byte) (element []byte, length int) {
	if text[0] != '"' {
		for length < len(text) && text[length] != ',' && text[length] != '}' {
			length++
		}
		if string(text[:length]) == null {
			return nil, length
		}
		return text[:length], length
	}
	element = []byte{}
	for length = 1; length < len(text)-1 && text[length] != '"'; length++ {
		if text[length] == '\\' {
			length++
		}
		element = append(element, text[length])
	}
	return element, length + 1
}

var needsQuotes = [256]bool{
	'{': true, '}': true, ',': true, '"': true, '\\': true, ' ': true, '\t': true, '\n': true, '\r': true, '\v': true, '\f': true,
}

// Quote returns an element as it stands in an array, and may append that to room.
func Quote(room, element []byte) []byte {
	plain := len(element) > 0 && (len(element) != len(null) || !bytes.EqualFold(element, []byte(null)))
	for _, c := range element {
		plain = plain && !needsQuotes[c]
	}
	if plain {
		return element
	}
	room = append(room, '"')
	for _, c := range element {
		if c == '"' || c == '\\' {
			room = append(room, '\\')
		}
		room = append(room, c)
	}
	return append(room, '"')
}
