package offload

import (
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"slices"

	"accelproxy/eligibility"
	"accelproxy/internal/wire"
)

const (
	spoolMemory = 4 << 20
	spoolLimit  = 16 << 30
)

// spool is a queue of batches that is filled, then drained. What does not fit in memory goes to a file.
type spool struct {
	dir     string
	held    []wire.Batch
	size    int64
	file    *os.File
	read    int64
	scratch []byte
}

func (s *spool) put(batch wire.Batch) (err error) {
	switch s.size += int64(len(batch.Data)); {
	case s.size <= spoolMemory:
		s.held = append(s.held, wire.Batch{Data: slices.Clone(batch.Data), Rows: batch.Rows})
		return nil
	case s.size > spoolLimit:
		return eligibility.Refuse(eligibility.TooComplex, "a result of more than %d GiB", spoolLimit>>30)
	case s.file == nil:
		if s.file, err = os.CreateTemp(s.dir, "result-"); err != nil {
			return fmt.Errorf("spooling a result: %w", err)
		}
		// Without a name it cannot outlive the process.
		if err = os.Remove(s.file.Name()); err != nil {
			return err
		}
	}
	if err = binary.Write(s.file, binary.BigEndian, [2]uint32{uint32(len(batch.Data)), uint32(batch.Rows)}); err == nil {
		_, err = s.file.Write(batch.Data)
	}
	return err
}

// take returns io.EOF when nothing is left.
func (s *spool) take() (batch wire.Batch, err error) {
	if len(s.held) > 0 {
		batch, s.held[0], s.held = s.held[0], wire.Batch{}, s.held[1:]
		return batch, nil
	}
	if s.file == nil {
		return batch, io.EOF
	}
	rest := io.NewSectionReader(s.file, s.read, 2*spoolLimit)
	var head [2]uint32
	if err = binary.Read(rest, binary.BigEndian, &head); err != nil {
		return batch, err
	}
	s.scratch = slices.Grow(s.scratch[:0], int(head[0]))[:head[0]]
	s.read += int64(binary.Size(head)) + int64(head[0])
	_, err = io.ReadFull(rest, s.scratch)
	return wire.Batch{Data: s.scratch, Rows: int(head[1])}, err
}

func (s *spool) close() {
	if s.file != nil {
		_ = s.file.Close()
	}
	*s = spool{}
}
