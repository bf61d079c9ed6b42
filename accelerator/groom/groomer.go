package groom

import (
	"context"
	"encoding/json"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"accelproxy/accelerator/duck"
	"accelproxy/incremental"
	"accelproxy/internal/replica"
	"accelproxy/priority"
)

// orderSuffix follows a table's name to name its saved order, which the store then drops with it.
const orderSuffix = ".order"

// Config joins a Groomer to replication. The Keeper must write through the Store.
type Config struct {
	DB      *duck.DB
	Store   *Store
	Keeper  *incremental.Keeper
	Queue   *priority.Queue
	DataDir string
	Logger  *slog.Logger
}

// Groomer is a replica.Keeper that adds organizing keys and grooming to another.
type Groomer struct {
	Config
	curve curve
	// working is held while a table is groomed, or its order saved.
	working *semaphore.Weighted
	life    context.Context
	stop    context.CancelFunc
	done    chan struct{}

	mutex sync.Mutex
	// rules apply in order, so the last that matches a table decides.
	rules []rule
	// tables is by the name in the store, which a reload changes.
	tables    map[string]*state
	usage     map[uint32]*usage
	lastQuery time.Time
}

// order is how a table was last sorted, and how many rows have been added behind those since.
type order struct {
	Keys  []int16
	Added int64
}

type state struct {
	order
	// picked is the automatic choice of keys.
	picked []int16
	// dueSince is when the table came to need grooming, and restUntil the earliest that it gets more by itself.
	dueSince, restUntil time.Time
	groomed             time.Time
}

// Open starts grooming in the background.
func Open(config Config) (*Groomer, error) {
	g := &Groomer{Config: config, working: semaphore.NewWeighted(1), done: make(chan struct{}),
		tables: map[string]*state{}, usage: map[uint32]*usage{}}
	if err := g.restore(); err != nil {
		return nil, err
	}
	conn, err := config.DB.Connect()
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	if err := conn.Register(g.curve.function()); err != nil {
		return nil, err
	}
	g.dropScratch()
	g.life, g.stop = context.WithCancel(context.Background())
	go g.loop()
	return g, nil
}

func (g *Groomer) rulesPath() string { return filepath.Join(g.DataDir, "organizing-keys.json") }

func (g *Groomer) restore() (err error) {
	if g.rules, err = loadRules(g.rulesPath()); err != nil {
		return err
	}
	saved, err := g.Store.Saved()
	for name, value := range saved {
		var o order
		if name, ok := strings.CutSuffix(name, orderSuffix); ok && json.Unmarshal(value, &o) == nil {
			g.tables[name] = &state{order: o, picked: o.Keys}
		}
	}
	return err
}

// Close gives up any grooming that is under way.
func (g *Groomer) Close() {
	g.stop()
	<-g.done
	_ = g.working.Acquire(context.Background(), 1)
}

// state needs the mutex.
func (g *Groomer) state(c incremental.Copy) *state {
	s := g.tables[c.Table.Name]
	if s == nil {
		s = new(state)
		g.tables[c.Table.Name] = s
	}
	return s
}

// keys needs the mutex.
func (g *Groomer) keys(c incremental.Copy) (keys []int16, chosen bool) {
	for _, r := range slices.Backward(g.rules) {
		if r.tables.Table(c.Source.Entry) {
			if r.is(automatic) {
				break
			}
			keys, _ = r.keys(c) // A column may have been dropped or renamed since.
			return keys, true
		}
	}
	return copied(c, g.state(c).picked), false
}

// Pin implements replica.Keeper.
func (g *Groomer) Pin(ctx context.Context, request replica.PinRequest, begin func() error) (replica.Pinned, func(), error) {
	pinned, release, err := g.Keeper.Pin(ctx, request, begin)
	g.mutex.Lock()
	defer g.mutex.Unlock()
	g.lastQuery = time.Now()
	for oid, t := range pinned.Tables {
		if t.Rows < pickRows {
			continue
		}
		if g.usage[oid] == nil {
			g.usage[oid] = &usage{filtered: map[int16]int{}}
		}
		g.usage[oid].queries++
		for _, column := range slices.Compact(slices.Sorted(slices.Values(request.Filters[oid]))) {
			g.usage[oid].filtered[column]++
		}
	}
	return pinned, release, err
}

// Between runs work unless a table is being groomed, and reports whether it did. A grooming copies a table as it
// was at the start, so it would undo what work does to the table's stored expressions.
func (g *Groomer) Between(work func() error) (ran bool, err error) {
	if !g.working.TryAcquire(1) {
		return false, nil
	}
	defer g.working.Release(1)
	return true, work()
}
