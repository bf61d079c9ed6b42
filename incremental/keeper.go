package incremental

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/cenkalti/backoff/v5"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"accelproxy/incremental/bucket"
	"accelproxy/incremental/capture"
	"accelproxy/incremental/changelog"
	"accelproxy/incremental/source"
	"accelproxy/incremental/table"
)

// Keeper implements replica.Keeper.
type Keeper struct {
	*registry
	receiver *receiver
	applier  *applier
	loader   *loader
	ledger   *ledger
	surveyor *surveyor
	store    table.Store
	stop     context.CancelFunc
}

const exclusionsFile = "excluded-columns.json"

// upstream is what a Keeper and a lone capture both need of the source.
type upstream struct {
	setup
	db         *source.DB
	exclusions *source.Exclusions
	logger     *slog.Logger
}

func (c Config) open(logger *slog.Logger) (u *upstream, err error) {
	u = &upstream{logger: logger}
	if u.setup, err = c.resolve(); err != nil {
		return nil, err
	}
	if err = os.MkdirAll(c.DataDir, 0o700); err != nil {
		return nil, err
	}
	if u.exclusions, err = source.LoadExclusions(c.ExcludeColumns, filepath.Join(c.DataDir, exclusionsFile)); err != nil {
		return nil, err
	}
	u.db, err = u.server.Open(u.CopyParallelism + 1)
	return u, err
}

func (u *upstream) newCapture(log changelog.Writer) *capture.Capture {
	return capture.New(capture.Config{DB: u.db, Log: log, Exclusions: u.exclusions, Logger: u.logger,
		MaxRetainedWAL: u.MaxRetainedWAL, UnboundedSlot: u.UnboundedSlot, MaxChange: u.maxRow(), Unguarded: u.PublishUnguarded})
}

// Open resumes the copy that the store holds, and the cluster's. It needs neither the source nor Kafka: Status reports
// on those. ctx does not bound the Keeper's life.
func Open(ctx context.Context, config Config, store table.Store, cluster Cluster, logger *slog.Logger) (*Keeper, error) {
	u, err := config.open(logger)
	if err != nil {
		return nil, err
	}
	space := bucket.NewSpace(u.DataDir, u.bucketMemory())
	quota := &quota{large: semaphore.NewWeighted(int64(u.CopyParallelism)), small: semaphore.NewWeighted(1)}
	if u.CopyBytesPerSecond > 0 {
		quota.throttle = rate.NewLimiter(rate.Limit(u.CopyBytesPerSecond), throttleStep)
	}
	newKeeper := func(store table.Store, own side) *Keeper {
		r := &registry{upstream: u, side: own, space: space, surveys: newSignal(), applies: newSignal(), tables: map[uint32]*tracked{}}
		k := &Keeper{registry: r, store: store}
		k.receiver = &receiver{registry: r, flushes: newSignal(), cursor: cursor{offset: changelog.Latest}}
		k.applier = &applier{registry: r, receiver: k.receiver, store: store}
		k.ledger = &ledger{registry: r, receiver: k.receiver, store: store}
		k.loader = &loader{registry: r, receiver: k.receiver, applier: k.applier, ledger: k.ledger, store: store, quota: quota}
		k.surveyor = &surveyor{registry: r, receiver: k.receiver, loader: k.loader}
		k.ctx, k.stop = context.WithCancel(context.WithoutCancel(ctx))
		return k
	}
	k := newKeeper(store, side{placement: cluster.Placement})
	if cluster.Store != nil {
		k.other = newKeeper(cluster.Store, side{cluster.Placement, cluster.Store, k})
	}
	if err := k.start(); err != nil {
		k.Close()
		return nil, err
	}
	return k, nil
}

func (k *Keeper) start() error {
	chosen, err := k.loadChoices()
	if err != nil {
		return err
	}
	var log changelog.Writer = direct(k.sides())
	if len(k.Kafka.Brokers) > 0 {
		log = changelog.NewTopic(k.Kafka)
	}
	var holder *capture.Capture
	if !k.Follow {
		holder = k.newCapture(log)
	}
	for _, s := range k.sides() {
		s.choices, s.receiver.capture = chosen, holder
		if err := s.ledger.restore(); err != nil {
			return err
		}
	}
	for _, s := range k.sides() {
		for _, task := range []func(){s.surveyor.loop, s.receiver.clockLoop, s.receiver.flushLoop, s.applier.loop, s.loader.yieldLoop, s.ledger.loop} {
			s.tasks.Go(task)
		}
		if len(k.Kafka.Brokers) > 0 {
			s.tasks.Go(func() { s.receiver.follow(changelog.NewTopic(k.Kafka)) })
		}
	}
	if holder != nil {
		k.tasks.Go(func() { holder.Run(k.ctx) })
	}
	return nil
}

// Close stops replication. Unapplied changes are read again by the next Open.
func (k *Keeper) Close() {
	for _, s := range k.sides() {
		s.mu.Lock()
		s.stop()
		s.mu.Unlock()
	}
	for _, s := range k.sides() {
		s.tasks.Wait()
	}
	k.db.Close()
	for _, s := range k.sides() {
		s.mu.Lock()
		for _, t := range s.tables {
			s.discard(t)
		}
		s.mu.Unlock()
	}
}

// signal wakes a loop. Many raises before it wakes count as one.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// wait returns after a time or a raise, and reports whether ctx is still live.
func (s signal) wait(ctx context.Context, longest time.Duration) bool {
	timer := time.NewTimer(longest)
	defer timer.Stop()
	select {
	case <-ctx.Done():
	case <-s:
	case <-timer.C:
	}
	return ctx.Err() == nil
}

func doubling(first, longest time.Duration) *backoff.ExponentialBackOff {
	return &backoff.ExponentialBackOff{InitialInterval: first, Multiplier: 2, MaxInterval: longest}
}
