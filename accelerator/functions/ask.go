package functions

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	capi "github.com/duckdb/duckdb-go-bindings"

	"accelproxy/accelerator/duck"
	"accelproxy/accelerator/encode"
	"accelproxy/internal/replica"
	"accelproxy/internal/wire"
)

const (
	// memoBytes bounds one query's remembered answers. At the bound they are all forgotten: an LRU would
	// write on each hit, and so make DuckDB's threads queue for a lock that they now share.
	memoBytes = 64 << 20
	// entryBytes is what a map entry costs beside its key and value.
	entryBytes = 80
)

// askers finds a snapshot's Asker by the handle that its queries pass.
var (
	askers     sync.Map
	lastHandle atomic.Int64
)

// Memo bounds the answers that all Askers remember together.
type Memo struct {
	Limit int64

	bytes atomic.Int64
}

// Asker serves the ask_ functions for one snapshot, and remembers the answers.
type Asker struct {
	Handle int64

	ask func(call int, arguments wire.Batch) (wire.Batch, error)
	// asking makes a thread wait for the answers that another is fetching, which are often the ones it needs.
	asking sync.Mutex
	mutex  sync.RWMutex
	// memo has the answers as DuckDB holds them, by call and by encoded arguments.
	memo  map[site]map[string][]byte
	bytes int
	all   *Memo
	// leaders are what collated_leads has seen of the query.
	leaders *leaders
}

type site struct {
	call   int32
	result capi.Type
}

// NewAsker gives out a handle. ask is called on DuckDB's threads, one call at a time.
func NewAsker(ask func(call int, arguments wire.Batch) (wire.Batch, error), all *Memo) *Asker {
	a := &Asker{Handle: lastHandle.Add(1), ask: ask, all: all, leaders: &leaders{}, memo: map[site]map[string][]byte{}}
	askers.Store(a.Handle, a)
	return a
}

// Forget makes way for another query, whose calls have the same numbers.
func (a *Asker) Forget() {
	a.leaders = &leaders{}
	a.forgetAnswers()
}

func (a *Asker) forgetAnswers() {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	clear(a.memo)
	a.all.bytes.Add(-int64(a.bytes))
	a.bytes = 0
}

// Close withdraws the handle.
func (a *Asker) Close() {
	askers.Delete(a.Handle)
	a.Forget()
}

func askFunctions() (all []duck.Function) {
	for kind, result := range duck.TypeIDs {
		all = append(all, duck.Function{
			Name: "ask_" + strings.ToLower(string(kind)), Parameters: []capi.Type{capi.TypeBigInt, capi.TypeInteger},
			Variadic: true, Result: result, Call: callAsk,
		})
	}
	return all
}

// request is one chunk's call of an ask_ function.
type request struct {
	site
	arguments []duck.Vector
	encoder   encode.Rows
	out       *duck.Writer
	key       []byte
}

func findAsker(handle int64) (*Asker, error) {
	found, _ := askers.Load(handle)
	if asker, ok := found.(*Asker); ok {
		return asker, nil
	}
	return nil, errors.New("no open snapshot has this handle")
}

// callAsk takes the handle and the call from the first row: they are constants.
func callAsk(in duck.Chunk, out *duck.Vector) (err error) {
	asker, err := findAsker(*duck.At[int64](&in.Columns[0], 0))
	if err != nil {
		return err
	}
	r := request{site: site{*duck.At[int32](&in.Columns[1], 0), out.Type.ID}, arguments: in.Columns[2:], out: duck.NewWriter(out)}
	defer r.out.Close()
	types, encodings := make([]duck.Type, len(r.arguments)), make([]replica.Encoding, len(r.arguments))
	for i, v := range r.arguments {
		types[i], encodings[i].Binary = v.Type, true
	}
	if r.encoder, err = encode.NewRows(types, encodings); err != nil {
		return err
	}
	var room [duck.VectorSize]int32
	rows := room[:0]
	for row := range int32(in.Rows) {
		rows = append(rows, row)
	}
	if rows, err = asker.recall(&r, rows); err != nil || len(rows) == 0 {
		return err
	}
	asker.asking.Lock()
	defer asker.asking.Unlock()
	if rows, err = asker.recall(&r, rows); err != nil || len(rows) == 0 {
		return err
	}
	if err = asker.learn(&r, rows); err == nil {
		_, err = asker.recall(&r, rows)
	}
	return err
}

// recall fills in the rows whose answers are known, and returns the others.
func (a *Asker) recall(r *request, rows []int32) (missing []int32, err error) {
	a.mutex.RLock()
	defer a.mutex.RUnlock()
	known := a.memo[r.site]
	missing = rows[:0]
	for _, row := range rows {
		if r.key, err = r.encoder.AppendValues(r.key[:0], r.arguments, int(row)); err != nil {
			return nil, err
		}
		if answer, ok := known[string(r.key)]; ok {
			r.out.Set(int(row), answer)
		} else {
			missing = append(missing, row)
		}
	}
	return missing, nil
}

// learn asks about each distinct row once.
func (a *Asker) learn(r *request, rows []int32) (err error) {
	var question wire.Batch
	var keys []string
	fresh := map[string][]byte{}
	for _, row := range rows {
		if r.key, err = r.encoder.AppendValues(r.key[:0], r.arguments, int(row)); err != nil {
			return err
		}
		if _, seen := fresh[string(r.key)]; !seen {
			key := string(r.key)
			keys, fresh[key] = append(keys, key), nil
			if err := r.encoder.Append(&question, r.arguments, int(row)); err != nil {
				return err
			}
		}
	}
	answers, err := a.ask(int(r.call), question)
	if err != nil {
		return err
	}
	answered := 0
	for values := range answers.All() {
		if len(values) != 1 || answered == len(keys) {
			return errors.New("an answer must be one value for each row")
		}
		if values[0] != nil {
			if fresh[keys[answered]], err = encode.Native(r.result, values[0]); err != nil {
				return err
			}
		}
		answered++
	}
	if answered != len(keys) {
		return fmt.Errorf("%d answers came for %d rows", answered, len(keys))
	}
	a.remember(r.site, fresh)
	return nil
}

func (a *Asker) remember(at site, fresh map[string][]byte) {
	if a.bytes > memoBytes || a.all.bytes.Load() > a.all.Limit {
		a.forgetAnswers()
	}
	a.mutex.Lock()
	defer a.mutex.Unlock()
	known := a.memo[at]
	if known == nil {
		known = map[string][]byte{}
		a.memo[at] = known
	}
	before := a.bytes
	for key, answer := range fresh {
		known[key] = answer
		a.bytes += len(key) + len(answer) + entryBytes
	}
	a.all.bytes.Add(int64(a.bytes - before))
}
