package pool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"

	"accelproxy/accelerator/link"
	"accelproxy/internal/background"
	"accelproxy/internal/replica"
)

const (
	pingEvery   = 250 * time.Millisecond
	statusEvery = time.Second
	// A node that has been silent for slowAfter is chosen last.
	slowAfter = time.Second
)

// member is one node, and what was last heard of it.
type member struct {
	Node
	ours  func(context.Context) (replica.Source, error)
	leave context.CancelFunc
	mutex sync.Mutex
	news
}

type news struct {
	// client is nil while the node is down, and err then says why.
	client *link.Client
	err    error
	heard  time.Time
	// source is set once the node is known to follow ours. Until then, doubt says why it is not used.
	source replica.Source
	doubt  error
	status replica.Status
	ready  map[uint32]bool
	// open counts our snapshots there, and others the queries of other proxies.
	open, others int
	pins         int64
}

// unusable says why the node gets neither queries nor commands.
func (n news) unusable() error { return cmp.Or(n.err, n.doubt) }

func (n Node) blame(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("node %s: %w", n.Name, err)
}

func (m *member) read() news {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.news
}

func (m *member) update(change func()) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	change()
}

// follow keeps a connection to the node. Closing one that has gone silent fails the queries that wait on it.
func (m *member) follow(ctx context.Context, config Config, identity *atomic.Pointer[link.Identity]) {
	pause := &backoff.ExponentialBackOff{InitialInterval: pingEvery / 2, RandomizationFactor: 0.5, Multiplier: 2, MaxInterval: statusEvery}
	for ctx.Err() == nil {
		client, err := identity.Load().Dial(m.Address)
		if err == nil {
			err = m.watch(ctx, client, config)
			client.Close()
		}
		if m.read().client != nil { // It has answered.
			pause.Reset()
		}
		m.lose(ctx, err, config.Logger)
		background.Sleep(ctx, pause.NextBackOff())
	}
}

func (m *member) watch(ctx context.Context, client *link.Client, config Config) error {
	var polling sync.WaitGroup
	defer polling.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	arrive := sync.OnceFunc(func() {
		config.Logger.Info("a node is reachable", "node", m.Name)
		polling.Go(func() {
			for ctx.Err() == nil {
				m.refresh(ctx)
				background.Sleep(ctx, statusEvery)
			}
		})
	})
	return client.Watch(ctx, min(pingEvery, config.Patience/4), config.Patience, func(load int) {
		m.update(func() { m.client, m.err, m.heard, m.others = client, nil, time.Now(), max(0, load-m.open) })
		arrive()
	})
}

func (m *member) lose(ctx context.Context, cause error, logger *slog.Logger) {
	before := m.read().err
	// Whatever answers next at that address may be another node.
	m.update(func() {
		m.client, m.err, m.source, m.doubt = nil, m.blame(cause), replica.Source{}, m.blame(errUnverified)
	})
	if ctx.Err() == nil && (before == nil || errors.Is(before, errNotYet)) {
		logger.Warn("a node is unreachable", "node", m.Name, "error", cause)
	}
}

// refresh keeps the old status if there is no new one: the pings decide whether the node is down.
func (m *member) refresh(ctx context.Context) {
	client := m.read().client
	if client == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, slowAfter)
	defer cancel()
	status, err := client.Status(ctx)
	if err != nil {
		return
	}
	if !m.verify(ctx, client, status) {
		return
	}
	ready := make(map[uint32]bool, len(status.Tables))
	for _, t := range status.Tables {
		if t.State == replica.Ready {
			ready[t.OID] = true
		}
	}
	m.update(func() { m.status, m.ready = status, ready })
}

func (m *member) pin(ctx context.Context, request replica.PinRequest) (replica.Snapshot, error) {
	now := m.read()
	if err := now.unusable(); err != nil {
		return nil, err
	}
	if !request.Export { // which waits for the source's open transactions
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, request.Wait+slowAfter, link.ErrSilent)
		defer cancel()
	}
	m.update(func() { m.open++ })
	release := sync.OnceFunc(func() { m.update(func() { m.open-- }) })
	opened, err := now.client.Pin(ctx, request)
	if err != nil {
		release()
		return nil, m.blame(err)
	}
	m.update(func() { m.pins += int64(min(len(request.Tables), 1)) })
	return &snapshot{opened, release}, nil
}

type snapshot struct {
	replica.Snapshot
	release func()
}

func (s *snapshot) Close() {
	s.Snapshot.Close()
	s.release()
}
