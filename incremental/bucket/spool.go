package bucket

import (
	"os"
	"slices"
	"sort"
	"sync"
	"sync/atomic"

	"accelproxy/incremental/changelog"
)

const (
	chunkBytes = 64 << 10
	// fileBytes is when a spill file takes no more, so that its space can be returned.
	fileBytes = 64 << 20
)

// Space is the memory that all buckets share, and the folder that they spill to beyond it.
type Space struct {
	dir    string
	budget int64
	memory atomic.Int64

	mu      sync.Mutex
	current *spillFile
}

// NewSpace keeps about budget bytes in memory.
func NewSpace(dir string, budget int64) *Space { return &Space{dir: dir, budget: budget} }

// BatchBytes is the size at which a bucket is full, and a batch is written out.
func (s *Space) BatchBytes() int64 { return s.budget / 4 }

// Busy reports that there is a batch's worth in memory.
func (s *Space) Busy() bool { return s.memory.Load() >= s.BatchBytes() }

// spillFile has no name, so it never outlives the process.
type spillFile struct {
	*os.File
	size   int64
	chunks int
}

// chunk is whole frames, in memory or in a file.
type chunk struct {
	start, size int64
	data        []byte
	file        *spillFile
	offset      int64
}

func (s *Space) spill(c *chunk) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current == nil || s.current.size >= fileBytes {
		file, err := os.CreateTemp(s.dir, "spill")
		if err != nil {
			return err
		}
		s.current = &spillFile{File: file}
		if err := os.Remove(file.Name()); err != nil {
			return err
		}
	}
	f := s.current
	c.file, c.offset = f, f.size
	f.size, f.chunks = f.size+c.size, f.chunks+1
	if _, err := f.WriteAt(c.data, c.offset); err != nil {
		return err
	}
	c.data = nil
	s.memory.Add(-c.size)
	return nil
}

func (s *Space) release(c chunk) {
	s.memory.Add(-int64(len(c.data)))
	if c.file == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.file.chunks--; c.file.chunks == 0 {
		go c.file.Close() // Freeing a large file is slow, and nothing in it is needed.
		if s.current == c.file {
			s.current = nil
		}
	}
}

// spool is a queue of messages. A message's place never changes.
type spool struct {
	space  *Space
	chunks []chunk
	end    int64
}

func (s *spool) append(message []byte) error {
	if n := len(s.chunks); n == 0 || s.chunks[n-1].size >= chunkBytes {
		var room []byte
		if n > 0 {
			room = make([]byte, 0, chunkBytes+chunkBytes/8)
		}
		s.chunks = append(s.chunks, chunk{start: s.end, data: room})
	}
	last := &s.chunks[len(s.chunks)-1]
	last.data = changelog.AppendFrame(last.data, message)
	added := int64(len(last.data)) - last.size
	last.size, s.end = last.size+added, s.end+added
	if s.space.memory.Add(added) > s.space.budget && last.size >= chunkBytes {
		return s.space.spill(last)
	}
	return nil
}

// discard frees what lies before a place.
func (s *spool) discard(place int64) {
	n := 0
	for ; n < len(s.chunks) && s.chunks[n].start+s.chunks[n].size <= place; n++ {
		s.space.release(s.chunks[n])
	}
	s.chunks = slices.Delete(s.chunks, 0, n)
}

// reader reads chunks from front to back. The spool can be appended to meanwhile.
type reader struct {
	chunks []chunk
}

func (s *spool) reader(from, to int64) reader {
	first := sort.Search(len(s.chunks), func(i int) bool { return s.chunks[i].start+s.chunks[i].size > from })
	end := sort.Search(len(s.chunks), func(i int) bool { return s.chunks[i].start >= to })
	return reader{slices.Clone(s.chunks[first:max(first, end)])}
}

// read passes on the messages between two places. They stay valid.
func (r *reader) read(from, to int64, take func(message []byte) error) error {
	for from < to {
		c := &r.chunks[0]
		if from >= c.start+c.size {
			*c, r.chunks = chunk{}, r.chunks[1:]
			continue
		}
		if c.data == nil {
			c.data = make([]byte, c.size)
			if _, err := c.file.ReadAt(c.data, c.offset); err != nil {
				return err
			}
		}
		frames := c.data[from-c.start : min(to-c.start, c.size)]
		from += int64(len(frames))
		for len(frames) > 0 {
			message, rest, err := changelog.CutFrame(frames)
			if err == nil {
				err = take(message)
			}
			if err != nil {
				return err
			}
			frames = rest
		}
	}
	return nil
}
