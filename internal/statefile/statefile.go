// Package statefile keeps a small value in a versioned JSON file.
package statefile

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

const version = 1

type envelope[T any] struct {
	Version int
	Value   T
}

// Load returns the zero value if the file does not exist.
func Load[T any](path string) (T, error) {
	e, err := Read(path, version, func(e envelope[T]) int { return e.Version })
	if err != nil {
		err = fmt.Errorf("reading %s: %w", path, err)
	}
	return e.Value, err
}

// Read is Load for a document that has a version field of its own.
func Read[T any](path string, version int, versionOf func(T) int) (document T, _ error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return document, nil
	}
	if err == nil {
		err = json.Unmarshal(data, &document)
	}
	if err == nil && versionOf(document) != version {
		err = fmt.Errorf("its format is %d, and this accelproxy reads format %d", versionOf(document), version)
	}
	return document, err
}

// Save replaces the file, or leaves it as it was.
func Save[T any](path string, value T) error {
	data, err := json.MarshalIndent(envelope[T]{version, value}, "", "  ")
	if err != nil {
		return err
	}
	return renameio.WriteFile(path, data, 0o600, renameio.WithTempDir(filepath.Dir(path)))
}
