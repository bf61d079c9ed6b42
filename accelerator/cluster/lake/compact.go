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

// due is where the layers begin that are worth merging. They go on to the last.
func due(layers []*layer, ratio int64) (first int) {
	var rows, deletes, below int64
	for _, l := range layers {
		below += l.Rows + l.Deletes
	}
	for first = len(layers); first > 0; first-- {
		l := layers[first-1]
		size, weight := l.Rows+l.Deletes, rows+deletes
		if l.Bytes >= largeBytes && l.Deletes == 0 {
			size, weight = below, 2*deletes
		}
		if l.merging || first < len(layers) && size > max(tinyRows, ratio*weight) {
			break
		}
		rows, deletes, below = rows+l.Rows, deletes+l.Deletes, below-l.Rows-l.Deletes
	}
	return first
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
		first := due(v.layers, ratio)
		run, queue := v.layers[first:], s.smallMerges
		if bytesOf(run) >= largeBytes {
			queue = s.largeMerges
		}
		if len(run) < 2 || !s.loaded[name] {
			continue
		}
		v.uses++
		for _, l := range run {
			l.merging = true
		}
		merges.Go(func() {
			err := queue.Acquire(ctx, 1)
			if err == nil {
				err = panics.Catch(s.Logger, func() error { return s.compact(ctx, v, first) })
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

// compact replaces a version's layers from first on with one, in the version that is current by then.
func (s *Store) compact(ctx context.Context, v *version, first int) error {
	run, merged := v.layers[first:], s.newLayer(v.definition)
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.releaseLayers([]*layer{merged})
	}()
	if err := s.merge(ctx, v.definition, run, merged, first > 0); err != nil {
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
