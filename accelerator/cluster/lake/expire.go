package lake

import (
	"context"
	"path"
	"slices"
	"strings"
	"time"

	"accelproxy/internal/background"
)

const (
	expireEvery = 2 * time.Second
	// grace lets a query that was cancelled, or that a person runs on a table's own name, come to its end.
	grace = 10 * time.Second
)

// garbage is what nothing has used since some time: names in the catalog, and files.
type garbage struct {
	since         time.Time
	tables, files []string
}

func (s *Store) expireLoop(ctx context.Context) {
	var logged string
	for background.Sleep(ctx, expireEvery) {
		err := s.advanceHeads(ctx)
		if err == nil {
			err = s.expire(ctx)
		}
		if err != nil && ctx.Err() == nil && err.Error() != logged {
			logged = err.Error()
			s.Logger.Warn("cannot remove the cluster's old files", "cause", err)
		}
	}
}

// advanceHeads has each table's own name stand for its current version.
func (s *Store) advanceHeads(ctx context.Context) error {
	var names []string
	s.mu.Lock()
	for name, head := range s.heads {
		if s.current[name] == nil {
			s.garbage = append(s.garbage, garbage{since: time.Now(), tables: []string{name}})
			s.release(head)
			delete(s.heads, name)
		}
	}
	for name, v := range s.current {
		if s.loaded[name] && s.heads[name] != v {
			names = append(names, name)
		}
	}
	s.mu.Unlock()
	view := s.View(names...)
	defer view.Close()
	if err := view.Publish(ctx); err != nil {
		return err
	}
	for name, v := range view.versions {
		if err := s.Catalog.Register(ctx, s.state.namespace, name, s.url(v.metadataName())); err != nil {
			return err
		}
		s.mu.Lock()
		s.release(s.heads[name])
		s.heads[name], v.uses = v, v.uses+1
		s.mu.Unlock()
	}
	return nil
}

func (s *Store) expire(ctx context.Context) error {
	var all garbage
	s.mu.Lock()
	count := 0
	for ; count < len(s.garbage) && time.Since(s.garbage[count].since) > grace; count++ {
		all.tables, all.files = append(all.tables, s.garbage[count].tables...), append(all.files, s.garbage[count].files...)
	}
	s.mu.Unlock()
	if count == 0 {
		return nil
	}
	if err := s.remove(ctx, all); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.garbage = slices.Delete(s.garbage, 0, count)
	return nil
}

func (s *Store) remove(ctx context.Context, g garbage) error {
	if err := s.Catalog.Unregister(ctx, s.state.namespace, g.tables); err != nil {
		return err
	}
	return inWarehouse(s.Warehouse.Remove(ctx, s.state.namespace, g.files...))
}

// Audit compares the catalog and the warehouse with the state, as after a start or a failure. It removes what an earlier
// process left, and returns the tables that have lost a file.
func (s *Store) Audit(ctx context.Context) (damaged []string, err error) {
	s.prepared.Store(false)
	s.epoch.Add(1)
	if err := s.Prepare(ctx); err != nil {
		return nil, err
	}
	names, _ := s.Tables()
	view := s.View(names...)
	defer view.Close()
	var left garbage
	if left.tables, err = s.Catalog.Tables(ctx, s.state.namespace); err != nil {
		return nil, err
	}
	if left.files, err = s.Warehouse.List(ctx, s.state.namespace); err != nil {
		return nil, inWarehouse(err)
	}
	present := map[string]bool{}
	for _, name := range left.files {
		present[name] = true
	}
	for name, v := range view.versions {
		if slices.ContainsFunc(v.needs(), func(file string) bool { return !present[file] }) || s.moved(v) {
			damaged = append(damaged, name)
		}
	}
	// What this process has made or found expires by its uses.
	ours := func(name string) bool { return strings.Contains(name, s.run) || s.inherited[name] }
	left.files = slices.DeleteFunc(left.files, ours)
	left.tables = slices.DeleteFunc(left.tables, func(name string) bool { return ours(name) || view.versions[name] != nil })
	return damaged, s.remove(ctx, left)
}

// moved reports a version that was written under another warehouse's name, which its manifests hold.
func (s *Store) moved(v *version) bool {
	return slices.ContainsFunc(v.layers, func(l *layer) bool { return l.Manifests[0].URL != s.url(path.Base(l.Manifests[0].URL)) })
}

// needs lists the files of a version's layers.
func (v *version) needs() (names []string) {
	for _, l := range v.layers {
		for _, f := range l.Files {
			names = append(names, f.Name)
		}
		for _, m := range l.Manifests {
			names = append(names, path.Base(m.URL))
		}
	}
	return names
}

// Namespace is the store's in the catalog, and its folder in the warehouse.
func (s *Store) Namespace() string { return s.state.namespace }

// Remove takes a namespace out of the warehouse and the catalog.
func (p Parts) Remove(ctx context.Context, namespace string) error {
	files, err := p.Warehouse.List(ctx, namespace)
	if err == nil {
		err = p.Warehouse.Remove(ctx, namespace, append(files, "")...)
	}
	if err != nil {
		return inWarehouse(err)
	}
	return p.Catalog.Drop(ctx, namespace)
}
