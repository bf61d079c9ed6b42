// Package repeatable serves the queries of REPEATABLE READ transactions. Each transaction gets a DuckDB transaction
// from before its snapshot, and an overlay of the commits in between. docs/replication.md has the reasons.
package repeatable

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"accelproxy/accelerator/duck"
	"accelproxy/accelerator/store"
	"accelproxy/incremental"
	"accelproxy/incremental/source"
	"accelproxy/internal/background"
	"accelproxy/internal/panics"
	"accelproxy/internal/replica"
)

const (
	// Another query may apply changes between a snapshot and its first pin. So for demandFor after a pin, a state
	// of the store is opened each baseEvery, and kept for baseFor.
	baseEvery, baseFor, demandFor = 200 * time.Millisecond, 5 * time.Second, 5 * time.Minute
	mostBases                     = 64
	// An open DuckDB transaction keeps deleted rows from being reclaimed.
	mostIdle, longestIdle = 64, time.Minute
	leastWait             = 50 * time.Millisecond
)

// Keeper is a replica.Keeper that adds PinTransaction to another.
type Keeper struct {
	replica.Keeper
	changes *incremental.Keeper
	db      *duck.DB
	logger  *slog.Logger
	stop    func()

	mutex  sync.Mutex
	demand time.Time
	// bases are not yet any transaction's, and the oldest is first. idle is by session.
	bases []*transaction
	idle  *simplelru.LRU[uint64, *transaction]
	// busy has, for each session with a pin, a channel that closes at its release.
	busy map[uint64]chan struct{}
	// closed is set by Close, which a running query can outlast.
	closed bool
}

// transaction is a state of the store, and what has been laid over it.
type transaction struct {
	overlay *store.Overlay
	// horizon sees every commit in that state.
	horizon source.Snapshot
	since   time.Time

	snapshot string
	replay   *incremental.Replay
	tables   map[uint32]replica.Table
}

// Open wraps inner. changes is the replication beneath it, which writes to db.
func Open(inner replica.Keeper, changes *incremental.Keeper, db *duck.DB, logger *slog.Logger) *Keeper {
	k := &Keeper{Keeper: inner, changes: changes, db: db, logger: logger, busy: map[uint64]chan struct{}{}}
	k.idle, _ = simplelru.NewLRU[uint64, *transaction](mostIdle, nil) // The size is valid.
	k.stop = background.Start(context.Background(), k.loop)
	return k
}

// Close needs every pin released.
func (k *Keeper) Close() {
	k.stop()
	k.mutex.Lock()
	defer k.mutex.Unlock()
	k.closed = true
	for _, t := range append(k.bases, k.idle.Values()...) {
		t.overlay.Close()
	}
}

func (k *Keeper) loop(ctx context.Context) {
	for background.Sleep(ctx, baseEvery) {
		if k.expire() {
			if t, err := k.begin(); err == nil { // A pin meets the same error.
				k.offer(t)
			}
		}
	}
}

// expire closes what has waited too long, and reports whether bases are in demand.
func (k *Keeper) expire() bool {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	for len(k.bases) > mostBases || len(k.bases) > 0 && time.Since(k.bases[0].since) > baseFor {
		k.bases[0].overlay.Close()
		k.bases = k.bases[1:]
	}
	for _, t, ok := k.idle.GetOldest(); ok && time.Since(t.since) > longestIdle; _, t, ok = k.idle.GetOldest() {
		k.idle.RemoveOldest()
		t.overlay.Close()
	}
	if !k.demand.IsZero() && time.Since(k.demand) > demandFor {
		k.demand = time.Time{}
		k.changes.KeepApplied(0)
	}
	return !k.demand.IsZero()
}

func (k *Keeper) begin() (*transaction, error) {
	overlay, err := store.NewOverlay(k.db)
	if err != nil {
		return nil, err
	}
	return &transaction{overlay: overlay, horizon: k.changes.Horizon(), since: time.Now(), tables: map[uint32]replica.Table{}}, nil
}

func (k *Keeper) offer(base *transaction) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	k.bases = append(k.bases, base)
}

// PinTransaction is Pin for a request with a Transaction. The tables can be read on conn until release is called.
func (k *Keeper) PinTransaction(ctx context.Context, request replica.PinRequest) (conn *duck.Conn, pinned replica.Pinned, release func(), err error) {
	snapshot, err := source.ParseSnapshot(request.Transaction.Snapshot)
	if err != nil {
		return nil, pinned, nil, err
	}
	leave, err := k.enter(ctx, request)
	if err != nil {
		return nil, pinned, nil, err
	}
	t := k.resume(*request.Transaction)
	if t == nil {
		if t, err = k.base(snapshot); err != nil {
			leave()
			return nil, pinned, nil, err
		}
		t.snapshot = request.Transaction.Snapshot
	}
	release = func() { k.suspend(request.Transaction.Session, t); leave() }
	err = panics.Catch(k.logger, func() (err error) {
		pinned, err = k.fill(ctx, t, request, snapshot)
		return err
	})
	if errors.Is(err, panics.ErrInternal) {
		t.overlay.Close()
		leave()
	} else if err != nil {
		release()
	}
	return t.overlay.Conn(), pinned, release, err
}

var errBusy = &replica.Refusal{Cause: replica.Behind, Detail: "the transaction's previous query has not ended on the accelerator"}

// enter waits for the session's previous pin, since the news of its end can be overtaken by the next.
func (k *Keeper) enter(ctx context.Context, request replica.PinRequest) (leave func(), err error) {
	session := request.Transaction.Session
	if session == 0 {
		return func() {}, nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, max(request.Wait, leastWait), errBusy)
	defer cancel()
	ours := make(chan struct{})
	for {
		k.mutex.Lock()
		previous := k.busy[session]
		if previous == nil {
			k.busy[session] = ours
		}
		k.mutex.Unlock()
		if previous == nil {
			break
		}
		select {
		case <-previous:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	return func() {
		k.mutex.Lock()
		defer k.mutex.Unlock()
		delete(k.busy, session)
		close(ours)
	}, nil
}

// resume takes what a session's last query left, if that was in the same transaction.
func (k *Keeper) resume(wanted replica.Transaction) *transaction {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	if k.demand.IsZero() {
		k.changes.KeepApplied(baseFor + time.Second)
	}
	k.demand = time.Now()
	t, ok := k.idle.Peek(wanted.Session)
	if k.idle.Remove(wanted.Session); ok && t.snapshot != wanted.Snapshot {
		t.overlay.Close()
		return nil
	}
	return t
}

func (k *Keeper) suspend(session uint64, t *transaction) {
	if session == 0 || !t.overlay.Sound() {
		t.overlay.Close()
		return
	}
	k.mutex.Lock()
	defer k.mutex.Unlock()
	if k.closed {
		t.overlay.Close()
		return
	}
	if k.idle.Len() == mostIdle {
		_, oldest, _ := k.idle.RemoveOldest()
		oldest.overlay.Close()
	}
	t.since = time.Now()
	k.idle.Add(session, t)
}

// base is the newest state of the store that holds nothing past a snapshot. Failing that it is the oldest, in which
// some tables may still be right.
func (k *Keeper) base(snapshot source.Snapshot) (*transaction, error) {
	now, err := k.begin()
	if err != nil || snapshot.Covers(now.horizon) {
		return now, err
	}
	k.mutex.Lock()
	defer k.mutex.Unlock()
	k.bases = append(k.bases, now)
	at := len(k.bases) - 1
	for at > 0 && !snapshot.Covers(k.bases[at].horizon) {
		at--
	}
	t := k.bases[at]
	k.bases = slices.Delete(k.bases, at, at+1)
	return t, nil
}

// fill lays the request's tables over the transaction's base, unless an earlier query has.
func (k *Keeper) fill(ctx context.Context, t *transaction, request replica.PinRequest, snapshot source.Snapshot) (pinned replica.Pinned, err error) {
	if t.replay == nil {
		if t.replay, err = k.changes.Replay(ctx, request, snapshot, request.Transaction.Session != 0); err != nil {
			return pinned, err
		}
	}
	if err := t.replay.Check(ctx, request.Tables, request.Transaction.Catalog); err != nil {
		return pinned, err
	}
	pinned = replica.Pinned{Tables: make(map[uint32]replica.Table, len(request.Tables)), Position: request.Fence}
	for _, want := range request.Tables {
		if ctx.Err() != nil {
			return pinned, context.Cause(ctx)
		}
		table, ok := t.tables[want.OID]
		if !ok {
			if table, err = t.replay.Apply(t.overlay, want.OID); err != nil {
				return pinned, err
			}
			t.tables[want.OID] = table
		}
		pinned.Tables[want.OID] = table
	}
	return pinned, nil
}
