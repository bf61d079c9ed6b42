package stored

import (
	"slices"
	"time"

	"accelproxy/incremental"
	"accelproxy/internal/replica"
)

// The budget of stored expressions.
const (
	// One is stored once recurrences queries have wished for it within wishLife.
	recurrences, wishLife, mostWishes = 3, time.Hour, 1000
	// A table has at most mostPerTable, and all together mostInAll. One that has been idle for displaceAfter gives way.
	mostPerTable, mostInAll, displaceAfter = 16, 1024, 10 * time.Minute
	// One goes when it has been idle for idleLife. One that was retired is not tried again for retiredLife.
	idleLife, retiredLife = 24 * time.Hour, time.Hour
	// Its values take at most mostBytes on average. It may fail on one row in failPart, and on fewFailures in any case.
	mostBytes, failPart, fewFailures = 64, 100, 100
	// New rows are filled every topUpEvery, and for one part in timePart of the time at most.
	topUpEvery, timePart = 5 * time.Second, 10
)

type wish struct {
	replica.ExpressionNote
	first time.Time
}

func (e *entry) idle() time.Duration { return min(time.Since(e.since), time.Since(e.LastUsed)) }

func (e *entry) retired() bool { return e.State == replica.SummaryRetired }

// review takes up the wishes that recur, and retires the entries that are idle or have lost a column.
func (k *Keeper) review(copies map[uint32]incremental.Copy) {
	k.offering.Lock()
	defer k.offering.Unlock()
	k.mutex.Lock()
	defer k.mutex.Unlock()
	for oid, list := range k.entries {
		c := copies[oid]
		k.entries[oid] = slices.DeleteFunc(list, func(e *entry) bool {
			return e.copy != c.Table.Name || e.retired() && e.serial == 0 && time.Since(e.since) > retiredLife
		})
		if len(k.entries[oid]) == 0 {
			delete(k.entries, oid)
		}
		for _, e := range k.entries[oid] {
			if e.idle() > idleLife {
				e.retire("no query has used it for a day")
			} else if slices.ContainsFunc(e.Reads, func(number int16) bool { _, kept := c.Pinned.Columns[number]; return !kept }) {
				e.retire("a column that it reads is gone")
			}
		}
	}
	for _, w := range k.wishes.Values() {
		// A part of a larger expression is stored only if that one's other parts vary.
		if c, loaded := copies[w.Table]; loaded && w.Queries >= recurrences && (slices.Contains(w.Within, "") || len(w.Within) >= replica.ManyWholes) {
			k.wishes.Remove(w.ExpressionKey)
			k.grant(c, w)
		} else if time.Since(w.first) > wishLife {
			k.wishes.Remove(w.ExpressionKey)
		}
	}
}

// retire needs offering and the mutex. The column is dropped later.
func (e *entry) retire(why string) {
	if !e.retired() {
		e.State, e.Reason, e.since = replica.SummaryRetired, why, time.Now()
	}
}

func (k *Keeper) grant(c incremental.Copy, w *wish) {
	everything := k.all()
	if k.find(w.ExpressionKey) != nil || len(everything) >= mostInAll+mostWishes || !makeRoom(k.entries[w.Table], mostPerTable) || !makeRoom(everything, mostInAll) {
		return
	}
	e := &entry{Expression: *w.Wanted, copy: c.Table.Name, since: time.Now(), ExpressionStatus: replica.ExpressionStatus{
		ExpressionKey: w.ExpressionKey, TableName: c.Source.Names[0].String(), Written: w.Written, State: replica.SummaryBuilding,
	}}
	for _, setting := range e.Settings {
		if setting[0] == "TimeZone" {
			e.TimeZone = setting[1]
		}
	}
	k.entries[w.Table] = append(k.entries[w.Table], e)
}

// makeRoom reports whether a list can take one more, and retires the longest idle if it must.
func makeRoom(list []*entry, most int) bool {
	list = slices.DeleteFunc(slices.Clone(list), (*entry).retired)
	if len(list) < most {
		return true
	}
	idlest := slices.MaxFunc(list, func(a, b *entry) int { return int(a.idle() - b.idle()) })
	if idlest.idle() > displaceAfter {
		idlest.retire("it gave way to an expression that is in use")
	}
	return idlest.retired()
}
