package incremental

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"accelproxy/incremental/source"
	"accelproxy/incremental/table"
)

// Placement says which of the chosen tables belong in the cluster.
type Placement interface {
	// Distributed tables lie only there. Replicated ones lie on the node too.
	Distributed(source.Entry) bool
	Replicated(source.Entry) bool
	// Key is the number of a table's distribution key, or zero if it is not distributed.
	Key(source.Description) (int16, error)
}

// Cluster is a second place for tables. It has a Keeper of its own, fed by the same log.
type Cluster struct {
	Placement
	// Store is nil if no cluster is configured. The distributed tables then have no copy.
	Store table.Remote
}

// side is what a Keeper knows of the other.
type side struct {
	placement Placement
	// remote is set for the cluster's Keeper.
	remote table.Remote
	other  *Keeper
}

// Remote is the Keeper of the cluster's tables, or nil. Only the node's takes commands.
func (k *Keeper) Remote() *Keeper { return k.other }

// sides lists the node's Keeper, and the cluster's if there is one.
func (k *Keeper) sides() []*Keeper {
	if k.other == nil {
		return []*Keeper{k}
	}
	return []*Keeper{k, k.other}
}

// layOut also gives a table in the cluster its key.
func (r *registry) layOut(d source.Description, name string) (*layout, error) {
	l, err := r.upstream.layOut(d, name)
	if err != nil || r.remote == nil {
		return l, err
	}
	if l.Table.Distribution, err = r.placement.Key(d); err != nil {
		return nil, fmt.Errorf("%w: %w", errUnfit, err)
	}
	return l, nil
}

func (r *registry) layouts() map[uint32]*layout {
	r.mu.Lock()
	defer r.mu.Unlock()
	layouts := map[uint32]*layout{}
	for oid, t := range r.tables {
		if t.loaded != nil {
			layouts[oid] = t.loaded.layout
		}
	}
	return layouts
}

// place leaves this side's part of the wanted tables, and returns those whose copy has another key than it should.
// A table that moves stays where it was until it is ready on the other side.
func (r *registry) place(wanted map[uint32]source.Entry) (rekeyed []uint32) {
	if r.placement == nil {
		return nil
	}
	here, there := r.layouts(), map[uint32]*layout{}
	if r.other != nil {
		there = r.other.layouts()
	}
	maps.DeleteFunc(wanted, func(oid uint32, e source.Entry) bool {
		switch distributed := r.placement.Distributed(e); {
		case !distributed:
			return r.remote != nil && !r.placement.Replicated(e) && (here[oid] == nil || there[oid] != nil)
		case r.other == nil:
			e.Obstacle = source.NoCluster
			wanted[oid] = e
		case r.remote == nil:
			return here[oid] == nil || there[oid] != nil && there[oid].Table.Distribution != 0
		case here[oid] != nil:
			if key, err := r.placement.Key(here[oid].Source); err == nil && key != here[oid].Table.Distribution {
				rekeyed = append(rekeyed, oid)
			}
		}
		return false
	})
	return rekeyed
}

// Resurvey has the catalog listed soon, as after a change of placement.
func (k *Keeper) Resurvey() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.catalog.stale = true
	k.surveys.raise()
}

// Describe reads the definitions of the source's tables that match.
func (k *Keeper) Describe(ctx context.Context, patterns source.Patterns) (descriptions []source.Description, err error) {
	entries, err := k.db.List(ctx)
	for _, e := range slices.DeleteFunc(entries, func(e source.Entry) bool { return !patterns.Table(e) }) {
		d, err := k.db.Describe(ctx, e.OID)
		if err != nil {
			return nil, err
		}
		d.FullIdentity = d.FullIdentity || k.AssignIdentity && e.Obstacle == source.NoIdentity && e.Identity == "FULL"
		descriptions = append(descriptions, d)
	}
	return descriptions, err
}

// Holds returns a table's entry if it is among this side's, and its copy if that is loaded.
func (k *Keeper) Holds(oid uint32) (*source.Entry, *Copy) {
	k.mu.Lock()
	defer k.mu.Unlock()
	switch t := k.tables[oid]; {
	case t == nil:
		return nil, nil
	case t.loaded == nil:
		return new(t.entry), nil
	default:
		return new(t.entry), new(t.copy())
	}
}

// Reload gives up the copy that has a name in the store.
func (k *Keeper) Reload(name, cause string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, t := range k.tables {
		if t.loaded != nil && t.loaded.Table.Name == name || t.partial != nil && t.partial.name() == name {
			t.noteReload(cause)
			k.discard(t)
		}
	}
}

// Identify names the copy of a source, among those of all sources.
func Identify(ctx context.Context, config Config) (string, error) {
	s, db, err := config.connect()
	if err != nil {
		return "", err
	}
	defer db.Close()
	of, err := db.Identify(ctx)
	return s.Name + "/" + of.System + "/" + of.Database, err
}
