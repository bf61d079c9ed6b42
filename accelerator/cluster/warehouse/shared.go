package warehouse

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// shared is a folder. It is never created, since a missing one may be a share that is not mounted. Trino's account
// reads the files through their group.
type shared string

func (s shared) path(folder, name string) string { return filepath.Join(string(s), folder, name) }

func (s shared) URL(folder, name string) string { return "file://" + s.path(folder, name) }

func (s shared) Put(_ context.Context, folder, name string, content io.Reader, _ int64) error {
	if err := os.Mkdir(s.path(folder, ""), 0o750); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	file, err := os.OpenFile(s.path(folder, name), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o640)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	dir, err := os.Open(s.path(folder, ""))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func (s shared) Get(_ context.Context, folder, name string) (io.ReadCloser, error) {
	return os.Open(s.path(folder, name))
}

func (s shared) List(_ context.Context, folder string) (names []string, err error) {
	entries, err := os.ReadDir(s.path(folder, ""))
	if errors.Is(err, fs.ErrNotExist) {
		_, err = os.Stat(string(s))
	}
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names, err
}

func (s shared) Remove(_ context.Context, folder string, names ...string) error {
	for _, name := range names {
		if err := os.Remove(s.path(folder, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
