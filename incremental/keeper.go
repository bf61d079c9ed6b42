package incremental

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"accelproxy/incremental/bucket"
	"accelproxy/incremental/capture"
	"accelproxy/incremental/changelog"
	"accelproxy/incremental/source"
	"accelproxy/incremental/table"
)

// bucketMemory is how much of all buckets stays in memory.
const bucketMemory = 64 << 20

// Keeper implements replica.Keeper.
type Keeper struct {
	*upstream
	store   table.Store
	space   *bucket.Space
	capture *capture.Capture // nil when another process fills the topic
	topics  []*changelog.Topic
	copier  copier
	ledger  ledger

	ctx   context.Context
	stop  context.CancelFunc
	tasks sync.WaitGroup

	surveys, nudges signal
	nudgeTo         atomic.Uint64
	appliedRows     atomic.Int64

	// choosing is held from a listing of the catalog until it is adopted, and to change the choices.
	choosing sync.Mutex

	// mu guards what follows, and the tables' fields. It is never held across I/O, except to spill.
	mu      sync.Mutex
	tables  map[uint32]*tracked
	catalog catalog
	cursor  cursor
	clock   clock
	choices choices
}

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
	if u.exclusions, err = source.LoadExclusions(c.ExcludeColumns, filepath.Join(c.DataDir, "excluded-columns.json")); err != nil {
		return nil, err
	}
	u.db, err = u.server.Open(u.CopyParallelism + 1)
	return u, err
}

func (u *upstream) newCapture(log changelog.Writer) *capture.Capture {
	return capture.New(capture.Config{DB: u.db, Log: log, Exclusions: u.exclusions, Logger: u.logger,
		MaxRetainedWAL: u.MaxRetainedWAL, Unguarded: u.PublishUnguarded})
}

// Open resumes the copy that the store holds. It needs neither the source nor Kafka: Status reports on those.
// ctx does not bound the Keeper's life.
func Open(ctx context.Context, config Config, store table.Store, logger *slog.Logger) (*Keeper, error) {
	u, err := config.open(logger)
	if err != nil {
		return nil, err
	}
	k := &Keeper{
		upstream: u, store: store, space: bucket.NewSpace(config.DataDir, bucketMemory),
		surveys: newSignal(), nudges: newSignal(), tables: map[uint32]*tracked{},
		cursor: cursor{offset: changelog.Latest},
		copier: copier{large: semaphore.NewWeighted(int64(u.CopyParallelism)), small: semaphore.NewWeighted(1)},
	}
	if config.CopyBytesPerSecond > 0 {
		k.copier.throttle = rate.NewLimiter(rate.Limit(config.CopyBytesPerSecond), throttleStep)
	}
	k.ctx, k.stop = context.WithCancel(context.WithoutCancel(ctx))
	if err := k.start(); err != nil {
		k.Close()
		return nil, err
	}
	return k, nil
}

func (k *Keeper) start() (err error) {
	if k.choices, err = k.loadChoices(); err != nil {
		return err
	}
	if err = k.restore(); err != nil {
		return err
	}
	var log changelog.Writer = direct{k}
	if len(k.Kafka.Brokers) > 0 {
		reader, err := changelog.NewTopic(k.Kafka)
		if err != nil {
			return err
		}
		writer, err := changelog.NewTopic(k.Kafka)
		if err != nil {
			return err
		}
		log = writer
		k.topics = []*changelog.Topic{reader, writer}
		k.tasks.Go(func() { k.follow(reader) })
	}
	if !k.Follow {
		k.capture = k.newCapture(log)
		k.tasks.Go(func() { k.capture.Run(k.ctx) })
	}
	for _, task := range []func(){k.surveyLoop, k.clockLoop, k.nudgeLoop, k.flushLoop, k.ledgerLoop} {
		k.tasks.Go(task)
	}
	return nil
}

// Close stops replication. Unapplied changes are read again by the next Open.
func (k *Keeper) Close() {
	k.mu.Lock()
	k.stop()
	k.mu.Unlock()
	k.tasks.Wait()
	for _, topic := range k.topics {
		topic.Close()
	}
	k.db.Close()
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, t := range k.tables {
		k.discard(t)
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

// wait returns after a time or a raise, and reports whether ctx is still live. A nil signal just sleeps.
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

func sleep(ctx context.Context, d time.Duration) bool { return signal(nil).wait(ctx, d) }
