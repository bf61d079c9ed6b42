// Package copyout writes rows as COPY TO STDOUT does, in text, CSV or binary.
package copyout

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5/pgproto3"
	pg "github.com/pganalyze/pg_query_go/v6"

	"accelproxy/internal/wire"
)

// signature opens a binary COPY, with no flags and no extension.
const signature = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00"

// Encoder turns DataRows into CopyData messages.
type Encoder struct {
	csv, binary              bool
	delimiter, quote, escape byte
	null                     string
	quoteAll                 bool
	quoteNames               []string

	// quoted marks the columns of FORCE_QUOTE, and special the bytes that need a quote or a backslash.
	quoted  []bool
	special [256]byte
	// prefix goes into the next message.
	prefix string
}

// New reads COPY's options. It does not check that they fit together.
func New(options []*pg.Node) (*Encoder, error) {
	e, texts := &Encoder{}, map[string]string{}
	for _, node := range options {
		switch option := node.GetDefElem(); option.Defname {
		case "header":
		case "force_quote":
			e.quoteAll = option.Arg.GetAStar() != nil
			for _, name := range option.Arg.GetList().GetItems() {
				e.quoteNames = append(e.quoteNames, name.GetString_().GetSval())
			}
		case "format", "delimiter", "null", "quote", "escape":
			if text := option.Arg.GetString_(); text != nil {
				texts[option.Defname] = text.Sval
				continue
			}
			fallthrough
		default:
			return nil, fmt.Errorf("COPY has the option %s", option.Defname)
		}
	}
	e.csv, e.binary = texts["format"] == "csv", texts["format"] == "binary"
	delimiter, null := "\t", `\N`
	if e.csv {
		delimiter, null = ",", ""
	}
	if given, ok := texts["null"]; ok {
		null = given
	}
	e.null, e.delimiter = null, cmp.Or(texts["delimiter"], delimiter)[0]
	e.quote, e.escape = cmp.Or(texts["quote"], `"`)[0], cmp.Or(texts["escape"], texts["quote"], `"`)[0]
	e.special[e.delimiter] = e.delimiter
	pairs := "\bb\ff\nn\rr\tt\vv\\\\"
	if e.csv {
		pairs = string([]byte{'\n', 1, '\r', 1, e.quote, 1})
	}
	for i := 0; i < len(pairs); i += 2 {
		e.special[pairs[i]] = pairs[i+1]
	}
	return e, nil
}

// Format is the format in which the values are needed.
func (e *Encoder) Format() int16 {
	if e.binary {
		return pgproto3.BinaryFormat
	}
	return pgproto3.TextFormat
}

// Start returns the CopyOutResponse and any header. empty is the CopyData of the same COPY without rows.
func (e *Encoder) Start(columns []string, empty []byte) []byte {
	out := binary.BigEndian.AppendUint16([]byte{'H', 0, 0, 0, 0, byte(e.Format())}, uint16(len(columns)))
	for _, name := range columns {
		out = binary.BigEndian.AppendUint16(out, uint16(e.Format()))
		e.quoted = append(e.quoted, e.quoteAll)
		if first := slices.Index(columns, name); slices.Contains(e.quoteNames, name) {
			e.quoted[first] = true
		}
	}
	if out = seal(out, 0); e.binary {
		e.prefix = signature
		return out
	}
	return append(out, empty...)
}

// Append adds one message for each row.
func (e *Encoder) Append(out []byte, batch wire.Batch) []byte {
	if e.binary {
		// The body of a DataRow is a binary tuple already.
		for rest := batch.Data; len(rest) > 0; {
			size, start := 1+binary.BigEndian.Uint32(rest[1:]), len(out)
			out, rest = seal(append(e.begin(out), rest[5:size]...), start), rest[size:]
		}
		return out
	}
	for row := range batch.All() {
		start := len(out)
		out = e.begin(out)
		for i, value := range row {
			if i > 0 {
				out = append(out, e.delimiter)
			}
			switch {
			case value == nil:
				out = append(out, e.null...)
			case e.csv:
				// Alone on a line, a backslash and a full stop would end the data.
				out = e.appendCSV(out, value, e.quoted[i] || len(row) == 1 && string(value) == `\.`)
			default:
				out = e.appendText(out, value)
			}
		}
		out = seal(append(out, '\n'), start)
	}
	return out
}

// End returns what follows the last row.
func (e *Encoder) End() []byte {
	if !e.binary {
		return nil
	}
	return seal(append(e.begin(nil), 0xff, 0xff), 0)
}

func (e *Encoder) begin(out []byte) []byte {
	out, e.prefix = append(append(out, 'd', 0, 0, 0, 0), e.prefix...), ""
	return out
}

// seal fills in the length of the message that begins at start.
func seal(out []byte, start int) []byte {
	binary.BigEndian.PutUint32(out[start+1:], uint32(len(out)-start-1))
	return out
}

func (e *Encoder) appendText(out, value []byte) []byte {
	from := 0
	for i, b := range value {
		if letter := e.special[b]; letter != 0 {
			out, from = append(append(out, value[from:i]...), '\\', letter), i+1
		}
	}
	return append(out, value[from:]...)
}

func (e *Encoder) appendCSV(out, value []byte, quoted bool) []byte {
	if !quoted && string(value) != e.null && !slices.ContainsFunc(value, func(b byte) bool { return e.special[b] != 0 }) {
		return append(out, value...)
	}
	out = append(out, e.quote)
	for _, b := range value {
		if b == e.quote || b == e.escape {
			out = append(out, e.escape)
		}
		out = append(out, b)
	}
	return append(out, e.quote)
}
