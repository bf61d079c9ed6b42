package stored

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"accelproxy/accelerator/duck"
	"accelproxy/incremental"
	"accelproxy/internal/background"
	"accelproxy/internal/replica"
	"accelproxy/priority"
)

// Config joins a Keeper to replication.
type Config struct {
	DB     *duck.DB
	Inner  replica.Keeper
	Copies *incremental.Keeper
	// Between runs work unless a table is being groomed.
	Between func(work func() error) (ran bool, err error)
	Queue   *priority.Queue
	// Source is the URL at which PostgreSQL computes what DuckDB cannot.
	Source string
	Logger *slog.Logger
}

// Keeper is a replica.Keeper that adds stored expressions to another.
type Keeper struct {
	Config
	stop func()

	// Only the loop uses these. serial is the latest entry's, and topUpAt is when new rows are next looked for.
	serial  int
	topUpAt time.Time

	// offering is shared while a snapshot begins, so that none is offered a column that is being dropped.
	offering sync.RWMutex

	// mutex guards the rest, and the entries' status. Only the loop changes entries, so it may read them without.
	mutex sync.Mutex
	// entries is by table, in the order of their serials.
	entries map[uint32][]*entry
	wishes  *simplelru.LRU[replica.ExpressionKey, *wish]
	// readers has the start of each open snapshot.
	readers map[*time.Time]bool
}

// entry is one expression of one leaf table.
type entry struct {
	replica.Expression
	replica.ExpressionStatus
	// copy is the table's name in the store, which a reload changes.
	copy string
	// serial is 0 while it has no column.
	serial int
	// fallible is set once it has failed for a row.
	fallible bool
	// since is when it was granted or retired, and filled when its table was last looked through.
	since, filled time.Time
}

// Open starts filling in the background.
func Open(config Config) *Keeper {
	wishes, _ := simplelru.NewLRU[replica.ExpressionKey, *wish](mostWishes, nil)
	k := &Keeper{Config: config, entries: map[uint32][]*entry{}, wishes: wishes, readers: map[*time.Time]bool{}}
	k.stop = background.Start(context.Background(), k.loop)
	return k
}

// Close gives up any work that is under way.
func (k *Keeper) Close() { k.stop() }

// DropLeftovers removes the columns of an earlier process. It must come before replication starts.
func DropLeftovers(ctx context.Context, db *duck.DB) error {
	conn, err := db.Connect()
	if err != nil {
		return err
	}
	defer conn.Close()
	columns, err := conn.Strings(ctx, `SELECT table_name, column_name FROM duckdb_columns()
		WHERE database_name = current_database() AND starts_with(column_name, 'stored_') AND NOT internal`)
	for i := 0; err == nil && i < len(columns); i++ {
		_, err = conn.Exec(ctx, fmt.Sprintf("ALTER TABLE %s DROP COLUMN %s", columns[i][0], columns[i][1]))
	}
	return err
}

// Pin implements replica.Keeper.
func (k *Keeper) Pin(ctx context.Context, request replica.PinRequest, begin func() error) (replica.Pinned, func(), error) {
	type offer struct {
		replica.StoredColumn
		oid  uint32
		copy string
	}
	var offers []offer
	pinned, release, err := k.Inner.Pin(ctx, request, func() error {
		k.offering.RLock()
		defer k.offering.RUnlock()
		// What is ready before the snapshot begins has its column there.
		offers = nil
		k.mutex.Lock()
		for _, want := range request.Tables {
			for _, e := range k.entries[want.OID] {
				offers = append(offers, offer{replica.StoredColumn{ID: e.ExpressionKey.ID, State: e.State, Serial: e.serial}, want.OID, e.copy})
			}
		}
		k.mutex.Unlock()
		return begin()
	})
	if err != nil {
		return pinned, release, err
	}
	pinned.Expressions = map[uint32][]replica.StoredColumn{}
	for _, o := range offers {
		if o.copy == pinned.Tables[o.oid].Name {
			pinned.Expressions[o.oid] = append(pinned.Expressions[o.oid], o.StoredColumn)
		}
	}
	began := new(time.Now())
	k.locked(func() { k.readers[began] = true })
	return pinned, func() {
		k.locked(func() { delete(k.readers, began) })
		release()
	}, nil
}

func (k *Keeper) locked(work func()) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	work()
}

// all lists the entries, each table's in order.
func (k *Keeper) all() (list []*entry) {
	for _, oid := range slices.Sorted(maps.Keys(k.entries)) {
		list = append(list, k.entries[oid]...)
	}
	return list
}

func (k *Keeper) find(key replica.ExpressionKey) *entry {
	if at := slices.IndexFunc(k.entries[key.Table], func(e *entry) bool { return e.ExpressionKey == key }); at >= 0 {
		return k.entries[key.Table][at]
	}
	return nil
}

// Status implements replica.Controller.
func (k *Keeper) Status(ctx context.Context) (replica.Status, error) {
	status, err := k.Inner.Status(ctx)
	k.mutex.Lock()
	defer k.mutex.Unlock()
	for _, e := range k.all() {
		status.Expressions = append(status.Expressions, e.ExpressionStatus)
	}
	return status, err
}

// Control implements replica.Controller.
func (k *Keeper) Control(ctx context.Context, command replica.Command) ([]string, error) {
	if command.Action != replica.NoteExpressions {
		return k.Inner.Control(ctx, command)
	}
	k.mutex.Lock()
	defer k.mutex.Unlock()
	for _, note := range command.Expressions {
		if e := k.find(note.ExpressionKey); e != nil && note.Wanted == nil {
			e.Uses, e.LastUsed = e.Uses+note.Queries, time.Now()
		} else if e == nil && note.Wanted != nil {
			w, _ := k.wishes.Get(note.ExpressionKey)
			if w == nil {
				w = &wish{first: time.Now()}
			}
			w.Add(note)
			k.wishes.Add(note.ExpressionKey, w)
		}
	}
	return nil, nil
}
