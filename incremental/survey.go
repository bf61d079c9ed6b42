package incremental

import (
	"context"
	"slices"
	"sync"
	"time"

	"accelproxy/incremental/source"
)

const (
	surveyEvery = 50 * time.Millisecond
	// The catalog is listed again after listEvery, and after listShare times as long as the last listing took.
	listEvery = time.Second
	listShare = 30
)

// surveyor keeps the registry and the publication in line with the source's catalog.
type surveyor struct {
	*registry
	receiver *receiver
	loader   *loader
	// choosing is held from a listing of the catalog until it is adopted, and to change the choices.
	choosing sync.Mutex
}

// catalog is the last listing of the source's tables.
type catalog struct {
	fingerprints map[uint32]string
	// stale asks for the next listing soon.
	stale   bool
	problem error
}

// loop notices new, altered and dropped tables, and starts the work that they need.
func (s *surveyor) loop() {
	var listed time.Time
	var took time.Duration
	var seen source.Snapshot
	var owner bool
	for ok := true; ok; ok = s.surveys.wait(s.ctx, surveyEvery) {
		streaming := s.receiver.capture != nil && s.receiver.capture.Status().Streaming
		s.mu.Lock()
		now, since := s.receiver.clock.moment.Snapshot, time.Since(listed)
		// Without a transaction there can have been no DDL.
		idle := now.Next == seen.Next && slices.Equal(now.Running, seen.Running) && s.catalog.problem == nil && since < 10*listEvery
		due := (s.catalog.stale || streaming != owner) && since > 2*took || !idle && since > max(listEvery, listShare*took) || listed.IsZero()
		s.catalog.stale = s.catalog.stale && !due
		s.mu.Unlock()
		if due {
			seen, owner = now, streaming
			took = s.survey()
			listed = time.Now()
		}
		s.loader.startJobs()
	}
}

// survey returns how long the listing took.
func (s *surveyor) survey() time.Duration {
	ctx, cancel := context.WithTimeout(s.ctx, 4*sourceTimeout)
	defer cancel()
	s.choosing.Lock()
	start := time.Now()
	entries, err := s.db.List(ctx)
	took := min(time.Since(start), time.Second)
	chosen := s.choices
	if err == nil {
		s.adopt(entries)
	}
	s.choosing.Unlock()
	var changed bool
	if err == nil && s.receiver.capture != nil && s.remote == nil {
		changed, err = s.publish(ctx, s.receiver.capture, entries, chosen.wants)
	}
	if changed && s.other != nil {
		s.other.Resurvey()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.catalog.problem, s.catalog.stale = err, s.catalog.stale || changed
	return took
}

// adopt makes the tracked tables those of a listing that are chosen. The caller holds choosing.
func (s *surveyor) adopt(entries []source.Entry) {
	fingerprints := make(map[uint32]string, len(entries))
	wanted := make(map[uint32]source.Entry)
	for _, e := range entries {
		if fingerprints[e.OID] = e.Fingerprint; s.choices.wants(e) {
			wanted[e.OID] = e
		}
	}
	rekeyed := s.place(wanted)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.catalog.fingerprints = fingerprints
	for _, oid := range rekeyed {
		s.tables[oid].noteReload("its distribution key was changed")
		s.discard(s.tables[oid])
	}
	for oid, t := range s.tables {
		if _, ok := wanted[oid]; !ok {
			s.discard(t)
			delete(s.tables, oid)
		}
	}
	for oid, e := range wanted {
		t := s.tables[oid]
		if t == nil {
			t = s.track(e)
		}
		if t.entry.Fingerprint != e.Fingerprint {
			t.retryAt = time.Time{}
		}
		t.entry, t.disabled = e, s.choices.disables(e)
		if !copyable(e) && (t.loaded != nil || t.job != nil || t.partial != nil) {
			t.noteReload("it left the publication, or could no longer be copied")
			s.discard(t)
		}
	}
}

func copyable(e source.Entry) bool { return e.Published && e.Obstacle == "" }
