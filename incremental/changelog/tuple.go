package changelog

// unchanged stands for a value that an update neither touched nor sent, because it is stored out of line.
var unchanged = []byte{'u'}

// IsUnchanged reports whether a value from CutTuple stands for one that was not sent.
func IsUnchanged(value []byte) bool { return len(value) == 1 && &value[0] == &unchanged[0] }

// The tags before a change's tuples.
const (
	TagNew = 'N'
	// ChangeHeader is a change's kind and table.
	ChangeHeader = 5
)

// Tuples returns the tagged tuples of an Insert, Update or Delete: the old one if it is sent, then the new one.
func Tuples(message []byte) []byte { return message[min(ChangeHeader, len(message)):] }

// CutTuple reads the first tagged tuple into values, which must have its length. NULL is nil.
func CutTuple(tuples []byte, values [][]byte) (tag byte, rest []byte, err error) {
	if len(tuples) < 3 || int(be.Uint16(tuples[1:])) != len(values) {
		return 0, nil, ErrMalformed
	}
	rest = tuples[3:]
	for i := range values {
		switch {
		case len(rest) >= 5 && rest[0] == 't' && int(be.Uint32(rest[1:])) <= len(rest)-5:
			end := 5 + int(be.Uint32(rest[1:]))
			values[i], rest = rest[5:end:end], rest[end:]
		case len(rest) > 0 && rest[0] == 'n':
			values[i], rest = nil, rest[1:]
		case len(rest) > 0 && rest[0] == 'u':
			values[i], rest = unchanged, rest[1:]
		default:
			return 0, nil, ErrMalformed
		}
	}
	return tuples[0], rest, nil
}

// AppendTuple is the inverse of CutTuple.
func AppendTuple(tuples []byte, tag byte, values [][]byte) []byte {
	tuples = be.AppendUint16(append(tuples, tag), uint16(len(values)))
	for _, v := range values {
		switch {
		case v == nil:
			tuples = append(tuples, 'n')
		case IsUnchanged(v):
			tuples = append(tuples, 'u')
		default:
			tuples = AppendFrame(append(tuples, 't'), v)
		}
	}
	return tuples
}

// Redact returns a change without the values of withheld columns.
func (r *Relation) Redact(message []byte) ([]byte, error) {
	tuples := Tuples(message)
	redacted := append([]byte{}, message[:len(message)-len(tuples)]...)
	values := make([][]byte, len(r.Columns))
	for len(tuples) > 0 {
		tag, rest, err := CutTuple(tuples, values)
		if err != nil {
			return nil, err
		}
		for i, c := range r.Columns {
			if c.Flags&FlagWithheld != 0 {
				values[i] = nil
			}
		}
		redacted, tuples = AppendTuple(redacted, tag, values), rest
	}
	return redacted, nil
}
