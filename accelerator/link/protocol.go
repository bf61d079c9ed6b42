package link

import (
	"errors"
	"time"

	"github.com/fxamacker/cbor/v2"
	"google.golang.org/grpc/mem"

	"accelproxy/internal/replica"
	"accelproxy/internal/wire"
	"accelproxy/priority"
)

// service carries the version of the protocol and of the SQL functions, so that processes which disagree refuse
// each other.
const service = "accelproxy.node.v6"

const (
	// streamWindow bounds the rows in flight to a client that has stopped reading.
	streamWindow     = 1 << 20
	connectionWindow = 64 << 20
	bufferSize       = 256 << 10
	// maxMessage is PostgreSQL's own limit on a row.
	maxMessage = 1 << 30
)

// order is a message from the proxy. One field is set, beside Database.
type order struct {
	// Database is a key, in the first message of a call.
	Database  string              `cbor:",omitempty"`
	Databases []Database          `cbor:",omitempty"`
	Pin       *replica.PinRequest `cbor:",omitempty"`
	Query     *query              `cbor:",omitempty"`
	Answer    *wire.Batch         `cbor:",omitempty"`
	Command   *replica.Command    `cbor:",omitempty"`
}

type query struct {
	SQL       string
	Columns   []replica.Encoding
	Priority  priority.Level
	Fragments []replica.Fragment `cbor:",omitempty"`
}

// reply is a message from the node.
type reply struct {
	Pinned *replica.Pinned `cbor:",omitempty"`
	Handle int64           `cbor:",omitempty"`
	// data is Rows rows of the result or, with Call set, the arguments of a question.
	data   []byte
	Rows   int           `cbor:",omitempty"`
	Call   *int          `cbor:",omitempty"`
	Queued time.Duration `cbor:",omitempty"`
	Last   bool          `cbor:",omitempty"`

	Load    int              `cbor:",omitempty"`
	Status  *replica.Status  `cbor:",omitempty"`
	Names   []string         `cbor:",omitempty"`
	Refusal *replica.Refusal `cbor:",omitempty"`
	Failure string           `cbor:",omitempty"`
}

func (r *reply) batch() wire.Batch { return wire.Batch{Data: r.data, Rows: r.Rows} }

func (r *reply) withError(err error) *reply {
	if refusal, ok := errors.AsType[*replica.Refusal](err); ok {
		r.Refusal = refusal
	} else if err != nil {
		r.Failure = err.Error()
	}
	return r
}

func (r *reply) err() error {
	if r.Refusal != nil {
		return r.Refusal
	}
	if r.Failure != "" {
		return errors.New(r.Failure)
	}
	return nil
}

// decoding accepts any number of tables, and names in any encoding. The options are valid constants.
var decoding, _ = cbor.DecOptions{MaxArrayElements: maxMessage, MaxMapPairs: maxMessage, UTF8: cbor.UTF8DecodeInvalid}.DecMode()

// codec writes a message as CBOR. A reply's rows follow it raw, which spares copying them.
type codec struct{}

func (codec) Name() string { return "cbor" }

func (codec) Marshal(message any) (mem.BufferSlice, error) {
	head, err := cbor.Marshal(message)
	if r, ok := message.(*reply); ok && r.Rows > 0 {
		return mem.BufferSlice{mem.SliceBuffer(head), mem.SliceBuffer(r.data)}, err
	}
	return mem.BufferSlice{mem.SliceBuffer(head)}, err
}

func (codec) Unmarshal(data mem.BufferSlice, message any) error {
	rest, err := decoding.UnmarshalFirst(data.Materialize(), message)
	if r, ok := message.(*reply); ok {
		r.data = rest
	}
	return err
}
