package validate

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/google/renameio/v2"
)

// keptRuns is how many runs of each kind are kept, so that many manual ones do not push out the nights.
const keptRuns = 60

// store is the history: one file for each run.
type store struct {
	dir string
	mu  sync.Mutex
	// runs are newest first. Neither the slice nor a run changes once it is here.
	runs []Run
}

// openStore leaves a file that it cannot read where it is.
func openStore(dir string, logger *slog.Logger) *store {
	s := &store{dir: dir}
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		logger.Warn("cannot read the history of validations", "error", err)
	}
	for _, entry := range slices.Backward(entries) {
		if filepath.Ext(entry.Name()) != ".json" {
			continue
		}
		var run Run
		text, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		if err == nil {
			run, err = decodeRun(text)
		}
		if err != nil {
			logger.Warn("skipping a stored validation", "file", entry.Name(), "error", err)
			continue
		}
		s.runs = append(s.runs, run)
	}
	return s
}

func decodeRun(text []byte) (run Run, err error) {
	switch err = json.Unmarshal(text, &run); {
	case err != nil:
	case run.Version != formatVersion:
		err = fmt.Errorf("its format is %d, and this accelproxy reads format %d", run.Version, formatVersion)
	case !slices.Contains([]string{manualRun, nightlyRun, shadowRun}, run.Kind):
		err = fmt.Errorf("no run is of kind %q", run.Kind)
	}
	// The first release noted an early end as a last item.
	if last := len(run.Items) - 1; last >= 0 && run.Items[last].Name == "the rest of the run" {
		run.Problem = run.Items[last].Reason
	}
	return run, err
}

// write stores a run without listing it.
func (s *store) write(run Run) error {
	text, err := json.Marshal(run)
	if err = errors.Join(err, os.MkdirAll(s.dir, 0o700)); err != nil {
		return err
	}
	return renameio.WriteFile(s.path(run), text, 0o600)
}

func (s *store) list() []Run {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.runs
}

func (s *store) path(run Run) string {
	return filepath.Join(s.dir, run.At.UTC().Format("20060102T150405.000000000Z-")+run.Kind+".json")
}

// put adds a run, or replaces the one that began at the same time. It is listed even if it cannot be stored.
func (s *store) put(run Run) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	runs, ofKind := []Run{run}, 1
	var failures []error
	for _, old := range s.runs {
		switch {
		case old.Kind != run.Kind:
			runs = append(runs, old)
		case old.At.Equal(run.At):
		case ofKind < keptRuns:
			runs, ofKind = append(runs, old), ofKind+1
		default:
			failures = append(failures, os.Remove(s.path(old)))
		}
	}
	slices.SortStableFunc(runs, func(a, b Run) int { return b.At.Compare(a.At) })
	s.runs = runs
	return errors.Join(append(failures, s.write(run))...)
}
