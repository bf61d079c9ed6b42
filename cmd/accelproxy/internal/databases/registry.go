package databases

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const registryFile = "databases.json"

// registry says whose each part of the data folder is.
type registry struct {
	// System is the identifier of the server on which the OIDs hold.
	System  string
	Entries []entry
}

type entry struct {
	// Key is empty for the first database, whose files lie in the data folder itself.
	Key, Name string
	// OID is zero until the database has been seen in the catalog.
	OID uint32
	// Wanted is set while it is accelerated, and Slot from then until its replication slot has been dropped.
	Wanted, Slot bool
}

// Dir is the folder for a database's choices and history.
func Dir(data, key string) string {
	if key == "" {
		return data
	}
	return filepath.Join(data, "databases", key)
}

var unsafeInKey = regexp.MustCompile(`[^a-z0-9]+`)

// add gives a name the key that it had before, if that is free: a database that is dropped and restored keeps its choices.
func (r *registry) add(name string) *entry {
	for salt := 0; ; salt++ {
		digest := sha256.Sum256(fmt.Append(nil, name, "/", salt))
		key := fmt.Sprintf("%.24s_%x", unsafeInKey.ReplaceAllString(strings.ToLower(name), "_"), digest[:4])
		if r.find(func(e entry) bool { return e.Key == key }) == nil {
			r.Entries = append(r.Entries, entry{Key: key, Name: name})
			return &r.Entries[len(r.Entries)-1]
		}
	}
}

func (r *registry) find(is func(entry) bool) *entry {
	if at := slices.IndexFunc(r.Entries, is); at >= 0 {
		return &r.Entries[at]
	}
	return nil
}

func (e *entry) want(wanted bool) { e.Wanted, e.Slot = wanted, e.Slot || wanted }

// only is the registry of a proxy that accelerates one database.
func (r registry) only(name string) registry {
	r.Entries = slices.Clone(r.Entries)
	switch {
	case r.find(func(e entry) bool { return e.Name == name }) != nil:
	case len(r.Entries) == 1: // The folder has been given another source.
		r.Entries[0] = entry{Name: name}
	default:
		r.add(name)
	}
	for i := range r.Entries {
		r.Entries[i].want(r.Entries[i].Name == name)
	}
	return r
}

// follow is the registry for a listing of the catalog. An entry follows its OID through a change of name, and its name
// through a restore.
func (r registry) follow(all []listed, patterns Patterns) (next registry) {
	rest := slices.Clone(r.Entries)
	placed := map[uint32]bool{}
	for _, same := range []func(entry, listed) bool{
		func(e entry, d listed) bool { return e.OID == d.OID && r.System == d.System },
		func(e entry, d listed) bool { return e.Name == d.Name },
	} {
		for _, d := range all {
			next.System = d.System
			if at := slices.IndexFunc(rest, func(e entry) bool { return same(e, d) }); at >= 0 && !placed[d.OID] {
				e := rest[at]
				e.Name, e.OID, placed[d.OID] = d.Name, d.OID, true
				e.want(patterns.match(d))
				next.Entries, rest = append(next.Entries, e), slices.Delete(rest, at, at+1)
			}
		}
	}
	// The first database's key cannot be made from its name, so its entry outlives it.
	if at := slices.IndexFunc(rest, func(e entry) bool { return e.Key == "" }); at >= 0 {
		next.Entries = append(next.Entries, entry{Name: rest[at].Name})
	}
	for _, d := range all {
		if !placed[d.OID] && patterns.match(d) {
			added := next.add(d.Name)
			added.OID = d.OID
			added.want(true)
		}
	}
	slices.SortStableFunc(next.Entries, func(a, b entry) int { return strings.Compare(a.Name, b.Name) })
	return next
}
