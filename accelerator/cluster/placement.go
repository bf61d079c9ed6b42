package cluster

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"accelproxy/incremental/source"
	"accelproxy/internal/replica"
	"accelproxy/internal/statefile"
)

// placement implements incremental.Placement.
type placement struct {
	path    string
	saving  sync.Mutex
	current atomic.Pointer[choices]
}

// choices never change once they are shared.
type choices struct {
	// Rules apply in order, so the last that matches a table decides.
	Rules []rule
	// Keys has the column that each table has been given, so that a rename of either moves nothing. It outranks Rules.
	Keys map[uint32]int16
	// Replicated are the tables that queries have joined to distributed ones.
	Replicated []uint32
	// Source is where those OIDs are from.
	Source replica.Source
}

type rule struct {
	Pattern, Column string

	tables, column source.Patterns
}

func (r rule) none() bool { return strings.EqualFold(r.Column, replica.NoKey) }

func (r *rule) parse() (err error) {
	if r.tables, err = source.ParsePatterns([]string{r.Pattern}, source.TableParts); err != nil {
		return err
	}
	if r.column, err = source.ParsePatterns([]string{"*.*." + r.Column}, source.ColumnParts); err != nil || len(r.column) != 1 {
		return fmt.Errorf("a distribution key is the name of one column, or 'none', and not %q", r.Column)
	}
	return nil
}

// key finds the rule's column in a table.
func (r rule) key(d source.Description) (int16, error) {
	found := slices.DeleteFunc(slices.Clone(d.Attributes), func(a source.Attribute) bool { return a.Dropped || !r.column.Column(d.Entry, a.Name) })
	switch len(found) {
	case 0:
		return 0, fmt.Errorf("%s has no column %s to be its distribution key", d.Names[0], r.Column)
	case 1:
		return found[0].Number, fit(d, found[0])
	}
	return 0, fmt.Errorf("%s has several columns that match %s; put the name in double quotes", d.Names[0], r.Column)
}

// fit refuses a column by which a changed row's bucket cannot be told.
func fit(d source.Description, a source.Attribute) error {
	if !a.Key && (!d.FullIdentity || !a.Streamed) {
		return fmt.Errorf("column %q cannot be the distribution key of %s, because it is outside the table's replica identity: "+
			"choose a column of the primary key, or give the table an identity that has it", a.Name, d.Names[0])
	}
	if slices.Contains([]replica.Kind{replica.Boolean, replica.Float, replica.Double}, replica.StorageOf(a.Type, a.Modifier).Kind) {
		return fmt.Errorf("column %q cannot be the distribution key of %s, because values of type %s are not hashed", a.Name, d.Names[0], a.TypeName)
	}
	return nil
}

func loadPlacement(path string) (*placement, error) {
	c, err := statefile.Load[choices](path)
	for i := 0; err == nil && i < len(c.Rules); i++ {
		err = c.Rules[i].parse()
	}
	p := &placement{path: path}
	p.current.Store(&c)
	return p, err
}

func (p *placement) change(edit func(*choices)) error {
	p.saving.Lock()
	defer p.saving.Unlock()
	now := p.current.Load()
	next := choices{slices.Clone(now.Rules), map[uint32]int16{}, slices.Clone(now.Replicated), now.Source}
	maps.Copy(next.Keys, now.Keys)
	edit(&next)
	err := statefile.Save(p.path, next)
	if err == nil {
		p.current.Store(&next)
	}
	return err
}

// rule returns the one that distributes a table, if any does.
func (c *choices) rule(e source.Entry) (rule, bool) {
	for _, r := range slices.Backward(c.Rules) {
		if r.tables.Table(e) {
			return r, !r.none()
		}
	}
	return rule{}, false
}

func (p *placement) Distributed(e source.Entry) bool {
	c := p.current.Load()
	_, ruled := c.rule(e)
	return ruled || c.Keys[e.OID] != 0
}

func (p *placement) Replicated(e source.Entry) bool {
	return slices.Contains(p.current.Load().Replicated, e.OID)
}

func (p *placement) Key(d source.Description) (int16, error) {
	c := p.current.Load()
	if n := c.Keys[d.OID]; n != 0 && int(n) <= len(d.Attributes) && !d.Attributes[n-1].Dropped {
		return n, fit(d, d.Attributes[n-1])
	}
	r, ruled := c.rule(d.Entry)
	if !ruled && c.Keys[d.OID] != 0 {
		return 0, fmt.Errorf("the distribution key of %s has been dropped", d.Names[0])
	} else if !ruled {
		return 0, nil
	}
	n, err := r.key(d)
	if err != nil {
		return 0, err
	}
	return n, p.change(func(c *choices) {
		if _, still := c.rule(d.Entry); still {
			c.Keys[d.OID] = n
		}
	})
}

// set adds a rule, if it fits the tables that it matches now.
func (p *placement) set(r rule, tables []source.Description) (err error) {
	keys := map[uint32]int16{}
	for i := 0; i < len(tables) && !r.none(); i++ {
		if keys[tables[i].OID], err = r.key(tables[i]); err != nil {
			return err
		}
	}
	return p.change(func(c *choices) {
		c.Rules = append(slices.DeleteFunc(c.Rules, func(old rule) bool { return old.Pattern == r.Pattern }), r)
		for _, d := range tables {
			delete(c.Keys, d.OID)
			c.Replicated = slices.DeleteFunc(c.Replicated, func(oid uint32) bool { return oid == d.OID })
		}
		if maps.Copy(c.Keys, keys); len(c.Keys) == 0 {
			c.Replicated = nil
		}
	})
}

func (p *placement) replicate(oids []uint32) error {
	return p.change(func(c *choices) {
		c.Replicated = slices.Compact(slices.Sorted(slices.Values(append(c.Replicated, oids...))))
	})
}

// follow forgets the OIDs of another source, as after a dump and a restore.
func (p *placement) follow(of replica.Source) error {
	was := p.current.Load()
	if of == was.Source || of == (replica.Source{}) || was.Rules == nil {
		return nil
	}
	return p.change(func(c *choices) {
		if c.Source != (replica.Source{}) {
			c.Keys, c.Replicated = nil, nil
		}
		c.Source = of
	})
}
