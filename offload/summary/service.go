package summary

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"accelproxy/internal/background"
	"accelproxy/internal/replica"
)

const (
	reportEvery, reportTimeout = 500 * time.Millisecond, 5 * time.Second
	// mostNotes and longestWish bound a report.
	mostNotes, longestWish = 1000, 16 << 10
)

// Service reports what a proxy's queries use and want to the nodes, which decide.
type Service struct {
	Nodes replica.Controller
	// Automatic lets queries ask for summaries.
	Automatic bool
	// Expressions lets them ask for stored expressions.
	Expressions bool

	// reporting keeps the view from overtaking a report.
	reporting sync.Mutex
	mutex     sync.Mutex
	notes     map[replica.SummaryNote]int64
	stored    map[replica.ExpressionKey]replica.ExpressionNote
	// served has the shapes whose latest query read a summary.
	served *simplelru.LRU[uint64, struct{}]
}

// Note counts what a query used and wanted.
func (s *Service) Note(shape uint64, r *Rewriter) {
	var notes []replica.SummaryNote
	for _, d := range r.Wanted {
		notes = append(notes, replica.SummaryNote{Definition: d})
	}
	for _, name := range slices.Concat(r.Used, r.Missed) {
		notes = append(notes, replica.SummaryNote{Definition: replica.Definition{Name: name}, Missed: slices.Contains(r.Missed, name)})
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.served == nil {
		s.served, _ = simplelru.NewLRU[uint64, struct{}](mostNotes, nil)
	}
	if r.Used == nil || r.Edged {
		s.served.Remove(shape)
	} else {
		s.served.Add(shape, struct{}{})
	}
	if notes == nil {
		return
	}
	if s.notes == nil {
		s.notes = map[replica.SummaryNote]int64{}
	}
	for _, d := range notes {
		if d.SQL == "" || len(s.notes) < mostNotes && len(d.SQL) <= longestWish {
			s.notes[d]++
		}
	}
}

// NoteExpressions counts the stored expressions that a query used and wanted.
func (s *Service) NoteExpressions(notes []replica.ExpressionNote) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, note := range notes {
		if s.stored == nil {
			s.stored = map[replica.ExpressionKey]replica.ExpressionNote{}
		}
		if sum, known := s.stored[note.ExpressionKey]; known || len(s.stored) < mostNotes {
			sum.Add(note)
			s.stored[note.ExpressionKey] = sum
		}
	}
}

// Serves reports whether a shape's latest query read only a summary. Sorting the table would do nothing for it.
func (s *Service) Serves(shape uint64) bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.served != nil && s.served.Contains(shape)
}

// Run reports until ctx ends.
func (s *Service) Run(ctx context.Context) {
	for background.Sleep(ctx, reportEvery) {
		s.report(ctx)
	}
}

// report does not try again: a node that misses one only counts too few queries.
func (s *Service) report(ctx context.Context) {
	s.reporting.Lock()
	defer s.reporting.Unlock()
	s.mutex.Lock()
	notes, stored := s.notes, s.stored
	s.notes, s.stored = nil, nil
	s.mutex.Unlock()
	ctx, cancel := context.WithTimeout(ctx, reportTimeout)
	defer cancel()
	if notes != nil {
		command := replica.Command{Action: replica.NoteSummaries}
		for note, queries := range notes {
			note.Queries = queries
			command.Summaries = append(command.Summaries, note)
		}
		_, _ = s.Nodes.Control(ctx, command)
	}
	if stored != nil {
		_, _ = s.Nodes.Control(ctx, replica.Command{Action: replica.NoteExpressions, Expressions: slices.Collect(maps.Values(stored))})
	}
}

// Status is the nodes', once they have heard of every query so far.
func (s *Service) Status(ctx context.Context) (replica.Status, error) {
	s.report(ctx)
	return s.Nodes.Status(ctx)
}

// Control implements replica.Controller.
func (s *Service) Control(ctx context.Context, command replica.Command) ([]string, error) {
	return s.Nodes.Control(ctx, command)
}
