package link

import (
	"slices"
	"sync"
)

// Chunk is the most that one read takes in.
const Chunk = 64 << 10

var chunks = sync.Pool{New: func() any { return new([Chunk]byte) }}

// Buffer is a queue of bytes that holds no memory while it is empty.
type Buffer struct {
	data  []byte
	start int
}

// Len is the number of bytes queued.
func (b *Buffer) Len() int { return len(b.data) - b.start }

// Bytes is valid until the buffer next changes.
func (b *Buffer) Bytes() []byte { return b.data[b.start:] }

// Append queues a copy of p.
func (b *Buffer) Append(p []byte) {
	if len(p) > 0 {
		b.reserve(len(p))
		b.data = append(b.data, p...)
	}
}

// Discard drops the first n bytes.
func (b *Buffer) Discard(n int) {
	if b.start += n; b.start < len(b.data) {
		return
	}
	if cap(b.data) == Chunk {
		chunks.Put((*[Chunk]byte)(b.data[:Chunk]))
	}
	*b = Buffer{}
}

// reserve returns room for at least n more bytes.
func (b *Buffer) reserve(n int) []byte {
	if b.data == nil {
		b.data = chunks.Get().(*[Chunk]byte)[:0]
	}
	if cap(b.data)-len(b.data) < n {
		// Sliding down only when that frees half keeps the cost linear.
		if b.start >= b.Len() {
			b.data, b.start = b.data[:copy(b.data, b.Bytes())], 0
		}
		b.data = slices.Grow(b.data, n)
	}
	return b.data[len(b.data):cap(b.data)]
}
