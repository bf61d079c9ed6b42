package jsonb

import (
	"bytes"
	"encoding/json"
)

const space = " \t\n\r"

// RawField is doc -> key for the type json, whose text is as it was written. Of equal names, the last counts.
func RawField(doc, key []byte) (found []byte) {
	if doc = bytes.Trim(doc, space); !IsObject(doc) {
		return nil
	}
	for rest := bytes.Trim(inside(doc), space); len(rest) > 0; {
		var name, value []byte
		name, rest = nextRaw(rest)
		if value, rest = nextRaw(rest); bytes.Equal(RawText(name), key) {
			found = value
		}
	}
	return found
}

// RawText is Text for a value that RawField has found. PostgreSQL refuses the escapes of NUL and of half a
// surrogate pair, so the caller must keep those away.
func RawText(value []byte) []byte {
	if !starts(value, '"') || bytes.IndexByte(value, '\\') < 0 {
		return Text(value)
	}
	var text string
	_ = json.Unmarshal(value, &text)
	return []byte(text)
}

func nextRaw(text []byte) (value, rest []byte) {
	end := valueEnd(text)
	return bytes.Trim(text[:end], space), text[min(end+1, len(text)):]
}
