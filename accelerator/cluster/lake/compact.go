package lake

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"accelproxy/internal/background"
	"accelproxy/internal/panics"
)

const (
	// A layer is merged with those above it once it is at most busyRatio times their size, so that there are few, and a
	// row is rewritten a few times for each. Deletes slow every scan, so a table at rest gets idleRatio.
	busyRatio, idleRatio, idleAfter = 4, 64, 30 * time.Second
	// tinyRows cost less to rewrite than their files cost a scan.
	tinyRows = 16 << 10
	// A layer of largeBytes is rewritten only to apply deletes.
	largeBytes = 64 << 20
	// mergeAgain follows a failure.
	mergeAgain = 10 * time.Second
)

// due finds the newest layers that are worth merging. There are none if first is end.
func due(layers []*layer, ratio int64) (first, end int) {
	var rows, deletes, below int64
	for _, l := range layers {
		below += l.Rows + l.Deletes
	}
	for first, end = len(layers), len(layers); first > 0; first-- {
		l := layers[first-1]
		size, weight := l.Rows+l.Deletes, rows+deletes
		if l.Bytes >= largeBytes && l.Deletes == 0 {
			size, weight = below, 2*deletes
		}
		if l.merging || size > max(tinyRows, ratio*weight) {
			if end-first > 1 {
				break
			}
			end, rows, deletes = first, 0, 0
		}
		if below -= l.Rows + l.Deletes; l.merging {
			end--
		} else {
			rows, deletes = rows+l.Rows, deletes+l.Deletes
		}
	}
	if end-first < 2 {
		return 0, 0
	}
	return first, end
}

func (s *Store) compactLoop(ctx context.Context) {
	var merges sync.WaitGroup
	defer merges.Wait()
	for ctx.Err() == nil {
		s.startMerges(ctx, &merges)
		select {
		case <-ctx.Done():
		case <-s.committed:
		case <-time.After(time.Second):
		}
	}
}

func (s *Store) startMerges(ctx context.Context, merges *sync.WaitGroup) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, v := range s.current {
		ratio := int64(busyRatio)
		if time.Since(v.at) > idleAfter {
			ratio = idleRatio
		}
		first, end := due(v.layers, ratio)
		run, queue := v.layers[first:end], s.smallMerges
		if bytesOf(run) >= largeBytes {
			queue = s.largeMerges
		}
		if first == end || !s.loaded[name] {
			continue
		}
		v.uses++
		for _, l := range run {
			l.merging = true
		}
		merges.Go(func() {
			err := queue.Acquire(ctx, 1)
			if err == nil {
				err = panics.Catch(s.Logger, func() error { return s.compact(ctx, v, run) })
				queue.Release(1)
			}
			if err != nil && ctx.Err() == nil && !errors.Is(err, errDropped) {
				s.Logger.Warn("cannot merge a table's files", "table", name, "cause", err)
				background.Sleep(ctx, mergeAgain)
			}
			s.mu.Lock()
			defer s.mu.Unlock()
			for _, l := range run {
				l.merging = false
			}
			s.release(v)
			s.wake()
		})
	}
}

func bytesOf(layers []*layer) (bytes int64) {
	for _, l := range layers {
		bytes += l.Bytes
	}
	return bytes
}

// compact replaces some of a version's layers with one, in the version that is current by then.
func (s *Store) compact(ctx context.Context, v *version, run []*layer) error {
	merged := s.newLayer(v.definition)
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.releaseLayers([]*layer{merged})
	}()
	if err := s.merge(ctx, v.definition, run, merged, run[0] != v.layers[0]); err != nil {
		return err
	}
	return s.commit(nil, func() ([]succession, error) {
		current := s.current[v.Name]
		if current == nil || !slices.Contains(current.layers, run[0]) {
			return nil, errDropped
		}
		at := slices.Index(current.layers, run[0])
		layers := slices.Delete(slices.Clone(current.layers), at, at+len(run))
		if merged.Files != nil {
			layers = slices.Insert(layers, at, merged)
		}
		next := s.newVersion(current.definition, layers)
		next.at = current.at
		return []succession{{v.Name, current, next}}, nil
	})
}
