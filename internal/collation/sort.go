package collation

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"
)

// Ranks gives each text its place in the order, from zero. Equal texts share one, and none is skipped.
func (c *Collation) Ranks(texts [][]byte) []int32 {
	order := roughOrder(texts)
	// A merge sort compares little where the order is nearly right, and the locale's comparison is ten times as slow.
	slices.SortStableFunc(order, func(a, b int32) int { return c.Compare(texts[a], texts[b]) })
	ranks := make([]int32, len(texts))
	for place := 1; place < len(order); place++ {
		this, last := order[place], order[place-1]
		if ranks[this] = ranks[last]; !bytes.Equal(texts[this], texts[last]) {
			ranks[this]++
		}
	}
	return ranks
}

// roughOrder lists the texts' indexes by their bytes in lower case, which is close to what most locales do.
func roughOrder(texts [][]byte) []int32 {
	if len(texts) == 0 {
		return nil
	}
	shared := texts[0]
	for _, text := range texts {
		n := 0
		for n < min(len(shared), len(text)) && shared[n] == text[n] {
			n++
		}
		shared = shared[:n]
	}
	type entry struct {
		lead  uint64
		index int32
	}
	entries := make([]entry, len(texts))
	for i, text := range texts {
		const lowerCase = 0x2020202020202020
		var lead [8]byte
		copy(lead[:], text[len(shared):])
		entries[i] = entry{binary.BigEndian.Uint64(lead[:]) | lowerCase, int32(i)}
	}
	slices.SortFunc(entries, func(a, b entry) int {
		if a.lead != b.lead {
			return cmp.Compare(a.lead, b.lead)
		}
		return bytes.Compare(texts[a.index], texts[b.index])
	})
	order := make([]int32, len(texts))
	for i, e := range entries {
		order[i] = e.index
	}
	return order
}
