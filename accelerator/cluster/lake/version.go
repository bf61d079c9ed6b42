package lake

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"accelproxy/accelerator/cluster/iceberg"
)

// version is a table at one commit. Each has an alias in the catalog, which is how a query reads several tables
// at one commit: FOR VERSION AS OF would keep Trino from joining them in place.
type version struct {
	definition
	layers []*layer
	alias  string
	at     time.Time
	shape  func() Shape
	// uses counts the Store itself, views and transactions. Store.mu guards it.
	uses int

	// publishing guards the rest. epoch is the Store's, plus one, when the version was last registered.
	publishing sync.Mutex
	written    bool
	epoch      int64
}

// newVersion gives the caller one use of it. The caller holds mu.
func (s *Store) newVersion(d definition, layers []*layer) *version {
	for _, l := range layers {
		l.uses++
	}
	v := &version{definition: d, layers: layers, alias: s.newName(d.Table), at: time.Now(), uses: 1}
	v.shape = sync.OnceValue(v.measure)
	return v
}

func (v *version) measure() (shape Shape) {
	var rows int64
	buckets := map[int]int64{}
	for _, l := range v.layers {
		shape.Files, shape.Bytes, rows = shape.Files+len(l.Files), shape.Bytes+l.Bytes, rows+l.Rows
		for _, f := range l.Files {
			if !f.Deletes {
				buckets[f.Bucket] += f.Rows
			}
		}
	}
	if rows > 0 && v.Distribution != 0 {
		shape.Skew = float64(slices.Max(slices.Collect(maps.Values(buckets)))) * float64(v.Buckets) / float64(rows)
	}
	return shape
}

func (v *version) listName() string { return v.alias + "_list.avro" }

// metadataName has the form that Trino insists on: a number, and then hexadecimal digits.
func (v *version) metadataName() string {
	return "0" + strings.ReplaceAll(strings.TrimPrefix(v.alias, v.Name), "_", "-") + ".metadata.json"
}

// release ends a use of a version, which may be nil. The caller holds mu.
func (s *Store) release(v *version) {
	if v == nil {
		return
	}
	if v.uses--; v.uses > 0 {
		return
	}
	if v.written {
		s.garbage = append(s.garbage, garbage{time.Now(), []string{v.alias}, []string{v.listName(), v.metadataName()}})
	}
	s.releaseLayers(v.layers)
}

func (s *Store) releaseLayers(layers []*layer) {
	for _, l := range layers {
		if l.uses--; l.uses == 0 {
			s.garbage = append(s.garbage, garbage{since: time.Now(), files: l.names()})
		}
	}
}

// publish lets Trino read a version that the caller uses.
func (s *Store) publish(ctx context.Context, v *version) error {
	v.publishing.Lock()
	defer v.publishing.Unlock()
	epoch := s.epoch.Load() + 1
	if v.epoch == epoch {
		return nil
	}
	if err := s.Prepare(ctx); err != nil {
		return err
	}
	if v.epoch == 0 {
		v.written = true
		if err := s.writeMetadata(ctx, v); err != nil {
			return err
		}
	}
	if err := s.Catalog.Register(ctx, s.state.namespace, v.alias, s.url(v.metadataName())); err != nil {
		return unreachable(err)
	}
	v.epoch = epoch
	return nil
}

func (s *Store) writeMetadata(ctx context.Context, v *version) error {
	snapshot := make(iceberg.Snapshot, len(v.layers))
	for i, l := range v.layers {
		snapshot[i] = l.Manifests
	}
	list, metadata, err := v.iceberg().Encode(snapshot, s.url(v.Name), s.url(v.listName()))
	if err == nil {
		err = s.put(ctx, v.listName(), list)
	}
	if err == nil {
		err = s.put(ctx, v.metadataName(), metadata)
	}
	return err
}

func (s *Store) relation(v *version) string { return v.relation(s.state.namespace + "." + v.alias) }

// View is some tables as they were at one moment. None of their files expires while it is open.
type View struct {
	store    *Store
	versions map[string]*version
}

// View passes over names that are not there.
func (s *Store) View(names ...string) *View {
	s.mu.Lock()
	defer s.mu.Unlock()
	view := &View{s, map[string]*version{}}
	for _, name := range names {
		if v := s.current[name]; v != nil && view.versions[name] == nil {
			v.uses++
			view.versions[name] = v
		}
	}
	return view
}

// Relation is a table as a FROM item for Trino, or "" if the view lacks it.
func (v *View) Relation(name string) string {
	if v.versions[name] == nil {
		return ""
	}
	return v.store.relation(v.versions[name])
}

// Publish comes before Trino reads the relations.
func (v *View) Publish(ctx context.Context) error {
	for name, version := range v.versions {
		if err := v.store.publish(ctx, version); err != nil {
			return fmt.Errorf("publishing %s: %w", name, err)
		}
	}
	return nil
}

// Close lets the files expire.
func (v *View) Close() {
	v.store.mu.Lock()
	defer v.store.mu.Unlock()
	for name, version := range v.versions {
		v.store.release(version)
		delete(v.versions, name)
	}
}

// commit saves, and then installs, the successions that plan derives from the current versions. plan runs under mu.
func (s *Store) commit(saved map[string][]byte, plan func() ([]succession, error)) error {
	s.commits.Lock()
	defer s.commits.Unlock()
	s.mu.Lock()
	successions, err := plan()
	s.mu.Unlock()
	if err == nil {
		err = s.state.save(successions, saved)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, next := range successions {
		switch {
		case err != nil:
			s.release(next.to)
			continue
		case next.to == nil:
			delete(s.current, next.name)
			delete(s.loaded, next.name)
		default:
			s.current[next.name], s.loaded[next.name] = next.to, s.loaded[next.name] || saved[next.name] != nil
		}
		s.release(next.from)
	}
	if successions != nil {
		s.wake()
	}
	return err
}

func (s *Store) wake() {
	select {
	case s.committed <- struct{}{}:
	default:
	}
}
