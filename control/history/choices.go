package history

import (
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"

	"github.com/google/renameio/v2"

	"accelproxy/internal/statefile"
)

const formatVersion = 1

// choices is never changed once it is published, so that queries read it without a lock.
type choices struct {
	Version int               `json:"version"`
	Off     bool              `json:"off"`
	Barred  map[uint64]string `json:"barred"`
}

// Open returns a history whose choices are kept in a file. If that is unreadable, it returns the error
// together with a history that has acceleration switched off.
func Open(path string) (*History, error) {
	h := New()
	h.path = path
	c, err := statefile.Read(path, formatVersion, func(c choices) int { return c.Version })
	if err != nil {
		// What was switched off is unknown, and the source's answer is always right.
		c, err = choices{Version: formatVersion, Off: true}, fmt.Errorf("read %s: %w", path, err)
	}
	h.choices.Store(&c)
	return h, err
}

// Dir is the folder of the file that it was opened from, or "".
func (h *History) Dir() string {
	if h.path == "" {
		return ""
	}
	return filepath.Dir(h.path)
}

// Off reports whether all acceleration is switched off.
func (h *History) Off() bool { return h.choices.Load().Off }

// SwitchOff sends every new query to the source, or stops doing so.
func (h *History) SwitchOff(off bool) error { return h.choose(func(c *choices) { c.Off = off }) }

// Barred reports whether a shape must stay on the source, and why.
func (h *History) Barred(shape uint64) (why string, barred bool) {
	why, barred = h.choices.Load().Barred[shape]
	return why, barred
}

// Bar keeps a shape on the source.
func (h *History) Bar(shape uint64, why string) error {
	return h.choose(func(c *choices) { c.Barred[shape] = why })
}

// Unbar lets a shape be accelerated again.
func (h *History) Unbar(shape uint64) error {
	return h.choose(func(c *choices) { delete(c.Barred, shape) })
}

// choose takes effect even if the choice cannot be stored: the switch must work on a full disk.
func (h *History) choose(change func(*choices)) error {
	h.saving.Lock()
	defer h.saving.Unlock()
	old := h.choices.Load()
	next := &choices{formatVersion, old.Off, map[uint64]string{}}
	maps.Copy(next.Barred, old.Barred)
	change(next)
	h.choices.Store(next)
	if h.path == "" {
		return nil
	}
	stored, err := json.Marshal(next)
	if err == nil {
		err = renameio.WriteFile(h.path, stored, 0o600)
	}
	if err != nil {
		return fmt.Errorf("the change is in force, but will not survive a restart: %w", err)
	}
	return nil
}

// Reread takes up the choices that another process has stored. Unreadable ones switch acceleration off, as in Open.
func (h *History) Reread() {
	h.saving.Lock()
	defer h.saving.Unlock()
	stored, _ := Open(h.path)
	h.choices.Store(stored.choices.Load())
}
