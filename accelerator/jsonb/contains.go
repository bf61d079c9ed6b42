package jsonb

import "bytes"

// Contains is doc @> part. Only at the top does an array contain a scalar.
func Contains(doc, part []byte) bool {
	if IsArray(doc) && !IsArray(part) && !IsObject(part) {
		return hasElement(doc, part)
	}
	return holds(doc, part)
}

func holds(doc, part []byte) bool {
	switch {
	case IsObject(doc) && IsObject(part):
		return holdsMembers(doc, part)
	case IsArray(doc) && IsArray(part):
		for wanted := range Elements(part) {
			if !hasElement(doc, wanted) {
				return false
			}
		}
		return true
	case isNumber(doc) && isNumber(part):
		return bytes.Equal(withoutFinalZeros(doc), withoutFinalZeros(part))
	}
	return bytes.Equal(doc, part)
}

// holdsMembers walks both objects once, since their names are in one order.
func holdsMembers(doc, part []byte) bool {
	rest := inside(doc)
	for member := range Members(part) {
		key, wanted := Split(member)
		var name, value []byte
		for len(rest) > 0 && !bytes.Equal(name, key) {
			name, rest = next(rest)
			value, rest = next(rest)
		}
		if !bytes.Equal(name, key) || !holds(value, wanted) {
			return false
		}
	}
	return true
}

func hasElement(array, wanted []byte) bool {
	for element := range Elements(array) {
		if holds(element, wanted) {
			return true
		}
	}
	return false
}

func isNumber(value []byte) bool { return len(value) > 0 && (value[0] == '-' || value[0]-'0' <= 9) }

func withoutFinalZeros(number []byte) []byte {
	if bytes.IndexByte(number, '.') < 0 {
		return number
	}
	return bytes.TrimSuffix(bytes.TrimRight(number, "0"), []byte("."))
}
