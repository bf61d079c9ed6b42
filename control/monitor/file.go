package monitor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"

	"accelproxy/control/history"
	"accelproxy/internal/background"
	"accelproxy/internal/replica"
	"accelproxy/internal/statefile"
)

const (
	fileName      = "history.json"
	formatVersion = 1
	// The file is written whole, so a larger one is written less often. A crash loses what came since.
	leastPause, longestPause = 10 * time.Second, 15 * time.Minute
	bytesPerSecond           = 10 << 10
)

type file struct {
	Version int                         `json:"version"`
	Samples history.Timeline[Samples]   `json:"samples"`
	Reloads map[uint32][]replica.Reload `json:"reloads"`
	Queries []history.Profile           `json:"queries"`
}

func (m *Monitor) path() string { return filepath.Join(m.history.Dir(), fileName) }

// load sets a file that it cannot read aside, so that the next save does not destroy a later version's.
func (m *Monitor) load() error {
	if m.history.Dir() == "" {
		return nil
	}
	f, err := statefile.Read(m.path(), formatVersion, func(f file) int { return f.Version })
	if err != nil {
		return errors.Join(fmt.Errorf("%s is unreadable, and is kept with the ending .unread: %w", m.path(), err), os.Rename(m.path(), m.path()+".unread"))
	}
	m.timeline = f.Samples
	for oid, known := range f.Reloads {
		if len(known) > 0 {
			m.reloads[oid] = known
		}
	}
	m.history.Import(f.Queries)
	return nil
}

func (m *Monitor) keepSaved(ctx context.Context) {
	for size := 0; ctx.Err() == nil; size = m.Save() {
		background.Sleep(ctx, min(max(leastPause, time.Duration(size/bytesPerSecond)*time.Second), longestPause))
	}
}

// Save writes the samples and the queries, and returns their size. Run does so now and then, and when it ends.
func (m *Monitor) Save() (size int) {
	if m.history.Dir() == "" {
		return 0
	}
	f := file{Version: formatVersion, Queries: m.history.Export()}
	m.mu.Lock()
	f.Samples, f.Reloads = m.timeline.Clone(), maps.Clone(m.reloads)
	m.mu.Unlock()
	text, err := json.Marshal(f)
	if err == nil {
		err = renameio.WriteFile(m.path(), text, 0o600)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.unsaved = err
	return len(text)
}

// Unsaved says why the history has a gap, or would have one after a restart.
func (m *Monitor) Unsaved() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.unsaved
}
