package cluster

import (
	"context"
	"errors"
	"sync"
	"time"

	"accelproxy/accelerator/cluster/lake"
	"accelproxy/incremental"
	"accelproxy/internal/replica"
)

const (
	// The cluster is checked after checkEvery, or after recheckEvery while it has a problem.
	checkEvery, recheckEvery = 15 * time.Second, time.Second
	// checkTimeout allows for a Trino that has just started.
	checkTimeout = 30 * time.Second
)

// health keeps queries from a cluster that has failed one, until it passes a check. Each would wait for a dead worker.
type health struct {
	*Cluster
	remote *incremental.Keeper
	failed chan struct{}

	mu    sync.Mutex
	known replica.ClusterStatus
	// audited is unset after a start or a failure.
	audited bool
}

func newHealth(c *Cluster, remote *incremental.Keeper) *health {
	return &health{Cluster: c, remote: remote, failed: make(chan struct{}, 1),
		known: replica.ClusterStatus{Address: c.store.Trino.Address, Warehouse: c.config.Warehouse.Location}}
}

func (h *health) status() *replica.ClusterStatus {
	h.mu.Lock()
	defer h.mu.Unlock()
	return new(h.known)
}

func (h *health) note(change func(*replica.ClusterStatus)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	change(&h.known)
}

func (h *health) fail(err error) {
	h.note(func(s *replica.ClusterStatus) {
		if s.Problem == "" {
			h.logger.Warn("the cluster has failed, and its queries go to the source", "cause", err)
		}
		s.Problem, h.audited = err.Error(), false
	})
}

func (h *health) watch(ctx context.Context) {
	for pause := time.Duration(0); ; {
		select {
		case <-ctx.Done():
			return
		case <-h.failed:
		case <-time.After(pause):
		}
		if pause = checkEvery; h.check(ctx) != nil {
			pause = recheckEvery
		}
		if status, err := h.remote.Status(ctx); err == nil {
			_ = h.placement.follow(status.Source) // The next round tries again.
		}
	}
}

func (h *health) check(ctx context.Context) error {
	limited, cancel := context.WithTimeoutCause(ctx, checkTimeout, errors.New("Trino does not answer")) //nolint:staticcheck // a name
	defer cancel()
	workers, err := h.store.Trino.Workers(limited)
	if err == nil {
		err = h.audit(ctx)
	}
	if err != nil {
		if ctx.Err() == nil {
			h.fail(err)
		}
		return err
	}
	h.note(func(s *replica.ClusterStatus) {
		if s.Problem != "" {
			h.logger.Info("the cluster is answering again")
		}
		s.Problem, s.Workers, s.Checked = "", workers, time.Now()
	})
	return nil
}

func (h *health) audit(ctx context.Context) error {
	h.mu.Lock()
	done := h.audited
	h.audited = true
	h.mu.Unlock()
	if done {
		return nil
	}
	damaged, err := h.store.Audit(ctx)
	for _, name := range damaged {
		h.remote.Reload(name, "some of its files are missing from the warehouse")
	}
	if err != nil {
		h.note(func(*replica.ClusterStatus) { h.audited = false })
	}
	return err
}

// run is an accelerator.Fetch over a view.
func (h *health) run(ctx context.Context, view *lake.View, sql string, priority replica.Priority, add func([][]byte) error) error {
	h.note(func(s *replica.ClusterStatus) { s.Running++ })
	var addErr error
	err := view.Publish(ctx)
	if err == nil {
		err = h.store.Trino.Query(ctx, sql, priority, func(row [][]byte) error {
			addErr = add(row)
			return addErr
		})
	}
	h.note(func(s *replica.ClusterStatus) {
		if s.Running--; err == nil {
			s.Served++
		}
	})
	if _, refused := errors.AsType[*replica.Refusal](err); err != nil && !refused && addErr == nil && ctx.Err() == nil {
		h.fail(err)
		select {
		case h.failed <- struct{}{}:
		default:
		}
	}
	return err
}
