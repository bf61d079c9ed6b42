package summary

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"accelproxy/internal/replica"
)

// The budget of automatic summaries.
const (
	// One is made once recurrences queries have wished for it within wishLife.
	recurrences, wishLife, mostWishes = 5, time.Hour, 1000
	// One may have a group for every rowsPerGroup rows, and a table's all together one for every rowsPerGroupInAll.
	// A small partition counts as leastRows.
	rowsPerGroup, rowsPerGroupInAll, leastRows, mostGroups = 50, 10, 100_000, 500_000
	// Those that count distinct values have a budget of their own, which is distinctFactor times as large.
	distinctFactor = 5
	// All together may take one part in timePart of each window to fold and rebuild.
	timePart, window = 10, time.Minute
	// There are at most mostAutomatic. One that has been idle for displaceAfter gives way to a new one.
	mostAutomatic, displaceAfter = 64, 10 * time.Minute
	// One goes when it has been idle for idleLife. One that was declined is not tried again for declinedLife.
	idleLife, declinedLife = 24 * time.Hour, time.Hour
)

var errTooFine = errors.New("it has too many groups for the budget of automatic summaries")

// notes is what the proxies have reported of their queries.
type notes struct {
	mutex  sync.Mutex
	uses   map[string]use
	wishes map[string]wish
}

type use struct {
	queries int64
	last    time.Time
	missed  bool
}

type wish struct {
	replica.SummaryNote
	first time.Time
}

func (n *notes) add(reported []replica.SummaryNote) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	if n.uses == nil {
		n.uses, n.wishes = map[string]use{}, map[string]wish{}
	}
	for _, note := range reported {
		if note.SQL == "" {
			u := n.uses[note.Name]
			if u.last, u.missed = time.Now(), u.missed || note.Missed; !note.Missed {
				u.queries += note.Queries
			}
			n.uses[note.Name] = u
		} else if strings.HasPrefix(note.Name, replica.AutomaticPrefix) {
			w := n.wishes[note.Name]
			note.Queries += w.Queries
			n.wishes[note.Name] = wish{note, cmp.Or(w.first, time.Now())}
		}
	}
	if len(n.wishes) > mostWishes {
		maps.DeleteFunc(n.wishes, func(_ string, w wish) bool { return w.Queries < recurrences })
	}
}

func (n *notes) useOf(name string) use {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	return n.uses[name]
}

func (n *notes) takeMissed(name string) bool {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	u := n.uses[name]
	if u.missed {
		n.uses[name] = use{queries: u.queries, last: u.last}
	}
	return u.missed
}

func (n *notes) forget(name string) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	delete(n.uses, name)
}

// recurring takes the wishes that have been made often enough.
func (n *notes) recurring() (definitions []replica.Definition) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	maps.DeleteFunc(n.wishes, func(_ string, w wish) bool {
		if w.Queries >= recurrences {
			definitions = append(definitions, w.Definition)
		}
		return w.Queries >= recurrences || time.Since(w.first) > wishLife
	})
	return definitions
}

func (k *Keeper) idle(e *entry) time.Duration {
	return min(time.Since(e.since), time.Since(k.notes.useOf(e.Name).last))
}

// automatics lists those that are in force, the longest idle first.
func (k *Keeper) automatics() []*entry {
	list := slices.DeleteFunc(slices.Clone(k.entries), func(e *entry) bool { return !e.automatic() || e.declined })
	slices.SortFunc(list, func(a, b *entry) int { return cmp.Compare(k.idle(b), k.idle(a)) })
	return list
}

// room is the most groups that an automatic summary may have in a leaf with so many rows.
func (k *Keeper) room(e *entry, oid uint32, rows int64) int64 {
	rows = max(rows, leastRows)
	distinct, factor := e.recipes[oid].Distinct, int64(1)
	if distinct {
		factor = distinctFactor
	}
	left := factor * rows / rowsPerGroupInAll
	for _, other := range k.entries {
		if p := other.parts[oid]; p != nil && other != e && other.automatic() && p.recipe.Distinct == distinct {
			left -= p.groups
		}
	}
	return min(left, factor*rows/rowsPerGroup, factor*mostGroups)
}

func (k *Keeper) decline(e *entry, why string) {
	e.declined, e.problem, e.since = true, why, time.Now()
	k.discard(e, all)
	k.publish()
	k.saveAutomatics()
}

// saveAutomatics may fail: the queries would ask for them again.
func (k *Keeper) saveAutomatics() {
	if err := k.save(k.entries); err != nil {
		k.Logger.Warn("cannot save the automatic summaries", "cause", err)
	}
}

// review makes the automatic summaries that queries ask for, and ends those that do not pay.
func (k *Keeper) review() {
	for _, d := range k.notes.recurring() {
		present := k.automatics()
		full := len(present) >= mostAutomatic
		if k.find(d.Name) >= 0 || len(k.entries) >= mostWishes || full && k.idle(present[0]) < displaceAfter {
			continue
		}
		if full {
			k.forget(present[0])
		}
		k.entries = append(k.entries, newEntry(d))
		k.publish()
		k.saveAutomatics()
	}
	if elapsed := time.Since(k.window); elapsed >= window {
		k.window = time.Now()
		k.expire()
		k.limitSpace()
		k.limitTime(elapsed / timePart)
	}
}

func (k *Keeper) expire() {
	for _, e := range slices.Clone(k.entries) {
		if e.declined && time.Since(e.since) > declinedLife || e.automatic() && k.idle(e) > idleLife {
			k.forget(e)
			k.saveAutomatics()
		}
	}
}

// limitSpace allows twice what a new summary gets, so that one near the limit does not come and go.
func (k *Keeper) limitSpace() {
	present := k.automatics()
	for _, c := range k.Copies.Copies() {
		for _, e := range present {
			if p := e.parts[c.Source.OID]; p != nil && p.groups > 2*k.room(e, c.Source.OID, c.Rows) {
				k.decline(e, errTooFine.Error())
			}
		}
	}
}

// limitTime ends the summaries that cost the most for each use, until the rest fit.
func (k *Keeper) limitTime(budget time.Duration) {
	present := k.automatics()
	perUse := func(e *entry) time.Duration { return e.recent / time.Duration(1+k.notes.useOf(e.Name).queries) }
	slices.SortFunc(present, func(a, b *entry) int { return cmp.Compare(perUse(a), perUse(b)) })
	for _, e := range present {
		if e.recent > budget {
			k.decline(e, "keeping it current takes too long for the budget of automatic summaries")
		} else {
			budget -= e.recent
		}
		e.recent = 0
	}
}
