package pool

import (
	"context"
	"errors"
	"fmt"

	"accelproxy/accelerator/link"
	"accelproxy/internal/replica"
)

var errUnverified = errors.New("it has not yet said which source it follows")

// verify reports whether the node that gave a status follows our source. One that is restarting stays trusted.
func (m *member) verify(ctx context.Context, client *link.Client, status replica.Status) bool {
	var unknown replica.Source
	if known := m.read().source; known != unknown && (status.Source == known || status.Source == unknown) {
		return true
	}
	source, doubt := status.Source, m.compare(ctx, status)
	if doubt != nil {
		source = unknown
	}
	m.update(func() {
		if m.client == client {
			m.source, m.doubt, m.ready = source, m.blame(doubt), nil
		}
	})
	return doubt == nil
}

func (m *member) compare(ctx context.Context, status replica.Status) error {
	if status.Source == (replica.Source{}) {
		if status.Problem != "" {
			return fmt.Errorf("%w: %s", errUnverified, status.Problem)
		}
		return errUnverified
	}
	switch ours, err := m.ours(ctx); {
	case err != nil:
		return fmt.Errorf("cannot compare its source with ours: %w", err)
	case ours != status.Source:
		return fmt.Errorf("it follows %s, but this proxy serves %s: give both the same --source", status.Source, ours)
	}
	return nil
}
