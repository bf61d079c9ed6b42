// Package statefile keeps a small value in a versioned JSON file.
package statefile

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

const version = 1

type envelope[T any] struct {
	Version int
	Value   T
}

// Load returns the zero value if the file does not exist.
func Load[T any](path string) (T, error) {
	var e envelope[T]
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return e.Value, nil
	}
	if err == nil {
		err = json.Unmarshal(data, &e)
	}
	if err == nil && e.Version != version {
		err = fmt.Errorf("its format is %d, and this accelproxy reads format %d", e.Version, version)
	}
	if err != nil {
		return e.Value, fmt.Errorf("reading %s: %w", path, err)
	}
	return e.Value, nil
}

// Save replaces the file, or leaves it as it was.
func Save[T any](path string, value T) error {
	data, err := json.MarshalIndent(envelope[T]{version, value}, "", "  ")
	if err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path))
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(data)
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
