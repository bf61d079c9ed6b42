package offload

import (
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"accelproxy/eligibility"
	"accelproxy/internal/budget"
	"accelproxy/internal/wire"
)

const (
	// spoolMemory is the most of one result that waits in memory.
	spoolMemory = 4 << 20
	// spoolRows keeps the batches that are read back small.
	spoolRows = 2048
	// spareDisk is left free, since the copy, and maybe the source, write to the same disk.
	spareDisk = 1 << 30
)

var errNoRoom = eligibility.Refuse(eligibility.TooComplex, "a result that does not fit in the disk space for results")

// spool is a queue of batches that is filled, then drained. What does not fit in memory goes to a file.
type spool struct {
	dir     string
	held    []wire.Batch
	size    int
	memory  budget.Memory
	disk    budget.Disk
	file    *os.File
	read    int64
	scratch []byte
}

func (s *spool) put(batch wire.Batch) (err error) {
	if s.size += len(batch.Data); s.file == nil && s.size <= spoolMemory && s.memory.Grow(len(batch.Data)) {
		s.held = append(s.held, wire.Batch{Data: slices.Clone(batch.Data), Rows: batch.Rows})
		return nil
	}
	if s.file == nil {
		if s.file, err = os.CreateTemp(s.dir, "result-"); err != nil {
			return fmt.Errorf("spooling a result: %w", err)
		}
		// Without a name it cannot outlive the process.
		if err = os.Remove(s.file.Name()); err != nil {
			return err
		}
	}
	var disk unix.Statfs_t
	if err := unix.Fstatfs(int(s.file.Fd()), &disk); err != nil {
		return err
	}
	if disk.Bavail*uint64(disk.Bsize) < spareDisk || !s.disk.Grow(len(batch.Data)) {
		return errNoRoom
	}
	for batch.Rows > 0 && err == nil {
		var part wire.Batch
		part, batch = batch.Cut(spoolRows)
		if err = binary.Write(s.file, binary.BigEndian, [2]uint32{uint32(len(part.Data)), uint32(part.Rows)}); err == nil {
			_, err = s.file.Write(part.Data)
		}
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
	rest := io.NewSectionReader(s.file, s.read, math.MaxInt64-s.read)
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
	s.memory.Release()
	s.disk.Release()
	*s = spool{}
}
