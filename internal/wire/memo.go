package wire

import (
	"fmt"
	"slices"
)

// Memo is a Backend for the reads that prepare one execution. It sends each request once, so that requests which
// are foreseen can share a round trip. It must not outlive the execution, and takes no Secrets.
type Memo struct {
	Backend
	results map[memoKey]Batch
	queued  []Request
}

type memoKey struct{ sql, rest string }

func keyOf(r Request) memoKey {
	rest := fmt.Append(nil, r.Formats)
	for _, p := range r.Params {
		rest = AppendValue(fmt.Append(rest, p.OID, p.Binary), p.Value)
	}
	return memoKey{r.SQL, string(rest)}
}

// Soon has requests travel in the next round trip, whatever that is for.
func (m *Memo) Soon(requests ...Request) { m.queued = append(m.queued, requests...) }

// Exec implements Backend.
func (m *Memo) Exec(requests ...Request) ([]Batch, error) {
	if slices.ContainsFunc(requests, m.lacks) {
		if err := m.fetch(slices.Concat(requests, m.queued)); err != nil {
			return nil, err
		}
		m.queued = nil
	}
	batches := make([]Batch, len(requests))
	for i, request := range requests {
		batches[i] = m.results[keyOf(request)]
	}
	return batches, nil
}

func (m *Memo) lacks(request Request) bool {
	_, ok := m.results[keyOf(request)]
	return !ok
}

func (m *Memo) fetch(requests []Request) error {
	// What is asked for has often been foreseen too.
	var lacking []Request
	var keys []memoKey
	seen := map[memoKey]bool{}
	for _, request := range requests {
		key := keyOf(request)
		if _, known := m.results[key]; !known && !seen[key] {
			lacking, keys, seen[key] = append(lacking, request), append(keys, key), true
		}
	}
	batches, err := m.Backend.Exec(lacking...)
	if m.results == nil {
		m.results = map[memoKey]Batch{}
	}
	for i, batch := range batches {
		m.results[keys[i]] = batch
	}
	return err
}
