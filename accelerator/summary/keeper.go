package summary

import (
	"context"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"golang.org/x/sync/semaphore"

	"accelproxy/accelerator/duck"
	"accelproxy/incremental"
	"accelproxy/internal/replica"
	"accelproxy/internal/statefile"
	"accelproxy/priority"
)

// Config joins a Keeper to replication, which must write through the Store.
type Config struct {
	DB      *duck.DB
	Store   *Store
	Inner   replica.Keeper
	Copies  *incremental.Keeper
	Planner replica.Planner
	Queue   *priority.Queue
	DataDir string
	Logger  *slog.Logger
}

// Keeper is a replica.Keeper that adds summaries to another.
type Keeper struct {
	Config
	life context.Context
	stop context.CancelFunc
	done chan struct{}

	// working guards all that follows, but the notes, and is held while anything is built, folded or dropped.
	working *semaphore.Weighted
	entries []*entry
	logs    map[uint32]*log
	// catalog is a digest of the copies for which the entries were planned.
	catalog uint64
	names   int
	// window is when the upkeep of automatic summaries was last weighed.
	window time.Time

	// showing keeps a snapshot from beginning while what it is offered changes.
	showing sync.RWMutex
	offers  map[uint32][]offer
	shown   []replica.SummaryStatus

	notes notes
}

// entry is a summary of all the leaves of a table.
type entry struct {
	replica.Definition
	// recipes is nil until it is planned, and parts has those that are built. Both are by leaf.
	recipes map[uint32]replica.Recipe
	parts   map[uint32]*part
	// problem is why it is retired. It is tried again when the catalog changes, or at retryAt if that is set.
	problem string
	retryAt time.Time
	rests   backoff.ExponentialBackOff
	// declined is set for an automatic one that is not worth keeping. since is when that, or its making, was decided.
	declined bool
	since    time.Time
	// recent is the part of upkeep within the present window, the first build apart.
	upkeep, recent time.Duration
	built          bool
	// refreshAt is the earliest that it is built again for the sake of its least and greatest values.
	refreshAt time.Time
}

type offer struct {
	replica.Summary
	logs []*log
}

func newEntry(d replica.Definition) *entry {
	return &entry{Definition: d, parts: map[uint32]*part{}, since: time.Now(),
		rests: backoff.ExponentialBackOff{InitialInterval: firstRest, Multiplier: 2, MaxInterval: longestRest}}
}

func (e *entry) automatic() bool { return strings.HasPrefix(e.Name, replica.AutomaticPrefix) }

// Open builds the stored definitions in the background.
func Open(config Config) (*Keeper, error) {
	k := &Keeper{Config: config, working: semaphore.NewWeighted(1), done: make(chan struct{}), logs: map[uint32]*log{}, window: time.Now()}
	definitions, err := statefile.Load[[]replica.Definition](k.path())
	if err != nil {
		return nil, err
	}
	for _, d := range definitions {
		k.entries = append(k.entries, newEntry(d))
	}
	if err := k.dropLeftovers(); err != nil {
		return nil, err
	}
	k.publish()
	k.life, k.stop = context.WithCancel(context.Background())
	go k.loop()
	return k, nil
}

// Close gives up any work that is under way.
func (k *Keeper) Close() {
	k.stop()
	<-k.done
	_ = k.working.Acquire(context.Background(), 1)
}

func (k *Keeper) path() string { return filepath.Join(k.DataDir, "summaries.json") }

func (k *Keeper) save(entries []*entry) error {
	var definitions []replica.Definition
	for _, e := range entries {
		if !e.declined {
			definitions = append(definitions, e.Definition)
		}
	}
	return statefile.Save(k.path(), definitions)
}

// publish must come after a part is committed, and before one is dropped.
func (k *Keeper) publish() {
	offers, shown := map[uint32][]offer{}, make([]replica.SummaryStatus, len(k.entries))
	for i, e := range k.entries {
		s := replica.SummaryStatus{Definition: e.Definition, State: replica.SummaryReady, Upkeep: e.upkeep}
		switch {
		case e.problem != "":
			s.State, s.Reason = replica.SummaryRetired, e.problem
		case e.recipes != nil && len(e.recipes) == 0:
			s.State, s.Reason = replica.SummaryBuilding, "it waits for its table to be loaded; see accel.tables"
		case e.recipes == nil || len(e.parts) < len(e.recipes):
			s.State = replica.SummaryBuilding
		}
		for oid, p := range e.parts {
			offers[oid], s.Groups = append(offers[oid], offer{p.offer(e.Name), p.logs()}), s.Groups+p.groups
		}
		shown[i] = s
	}
	k.showing.Lock()
	defer k.showing.Unlock()
	k.offers, k.shown = offers, shown
}

// Pin implements replica.Keeper.
func (k *Keeper) Pin(ctx context.Context, request replica.PinRequest, begin func() error) (replica.Pinned, func(), error) {
	var sound []offer
	pinned, release, err := k.Inner.Pin(ctx, request, func() error {
		k.showing.RLock()
		defer k.showing.RUnlock()
		err := begin()
		// A log that is still sound has every change that the snapshot sees.
		sound = nil
		for _, want := range request.Tables {
			for _, o := range k.offers[want.OID] {
				if !slices.ContainsFunc(o.logs, func(l *log) bool { return l.spoiled.Load() }) {
					sound = append(sound, o)
				}
			}
		}
		return err
	})
	pinned.Summaries = map[uint32][]replica.Summary{}
	for _, o := range sound {
		if oid := o.logs[0].oid; !slices.ContainsFunc(o.logs, func(l *log) bool { return l.of != pinned.Tables[l.oid].Name }) {
			pinned.Summaries[oid] = append(pinned.Summaries[oid], o.Summary)
		}
	}
	return pinned, release, err
}

// Status implements replica.Controller.
func (k *Keeper) Status(ctx context.Context) (replica.Status, error) {
	status, err := k.Inner.Status(ctx)
	k.showing.RLock()
	defer k.showing.RUnlock()
	for _, s := range k.shown {
		u := k.notes.useOf(s.Name)
		s.Uses, s.LastUsed = u.queries, u.last
		status.Summaries = append(status.Summaries, s)
	}
	return status, err
}
