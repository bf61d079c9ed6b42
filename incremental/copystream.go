package incremental

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"

	"golang.org/x/time/rate"

	"accelproxy/incremental/source"
	"accelproxy/incremental/table"
)

// throttleStep is how many bytes are copied between reports, and between pauses.
const throttleStep = 256 << 10

var errCopyFormat = errors.New("the source sent a malformed COPY row")

// copyStream decodes COPY's binary format. PostgreSQL sends each row as one message, which comes as one Write.
type copyStream struct {
	ctx         context.Context
	throttle    *rate.Limiter
	add         func(table.Row) error
	copied      func(rows, bytes int64)
	row         table.Row
	started     bool
	rows, bytes int64
}

func (s *copyStream) Write(message []byte) (int, error) {
	data := message
	if !s.started {
		if data, s.started = bytes.CutPrefix(data, []byte(source.CopyHeader)); !s.started {
			return 0, errCopyFormat
		}
	}
	if string(data) == "\xff\xff" {
		return len(message), nil
	}
	if len(data) < 2 || int(binary.BigEndian.Uint16(data)) != len(s.row) {
		return 0, errCopyFormat
	}
	data = data[2:]
	for i := range s.row {
		if len(data) < 4 {
			return 0, errCopyFormat
		}
		size := int(int32(binary.BigEndian.Uint32(data)))
		if data = data[4:]; size > len(data) {
			return 0, errCopyFormat
		} else if size < 0 {
			s.row[i] = nil
		} else {
			s.row[i], data = data[:size], data[size:]
		}
	}
	s.rows, s.bytes = s.rows+1, s.bytes+int64(len(message))
	if s.bytes >= throttleStep {
		for owed := s.bytes; s.throttle != nil && owed > 0; owed -= throttleStep {
			if err := s.throttle.WaitN(s.ctx, int(min(owed, throttleStep))); err != nil {
				return 0, err
			}
		}
		s.report()
	}
	return len(message), s.add(s.row)
}

func (s *copyStream) report() {
	s.copied(s.rows, s.bytes)
	s.rows, s.bytes = 0, 0
}
