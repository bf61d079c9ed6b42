package incremental

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"accelproxy/incremental/source"
	"accelproxy/internal/replica"
	"accelproxy/internal/statefile"
)

// choices are the commands so far, on top of the configured patterns. A value never changes once it is shared.
type choices struct {
	// Rules apply in order, so the last that matches a table decides.
	Rules  []rule
	Paused bool

	configured source.Patterns
}

type rule struct {
	Action  replica.Action
	Pattern string

	parsed source.Patterns
}

var opposites = map[replica.Action]replica.Action{
	replica.AddTables: replica.RemoveTables, replica.RemoveTables: replica.AddTables,
	replica.EnableTables: replica.DisableTables, replica.DisableTables: replica.EnableTables,
}

func (c choices) last(action replica.Action, e source.Entry, otherwise bool) bool {
	for _, r := range slices.Backward(c.Rules) {
		if (r.Action == action || r.Action == opposites[action]) && r.parsed.Table(e) {
			return r.Action == action
		}
	}
	return otherwise
}

func (c choices) wants(e source.Entry) bool {
	return c.last(replica.AddTables, e, c.configured.Table(e))
}

func (c choices) disables(e source.Entry) bool { return c.last(replica.DisableTables, e, false) }

func (u *upstream) choicesPath() string { return filepath.Join(u.DataDir, "tables.json") }

func (u *upstream) loadChoices() (choices, error) {
	c, err := statefile.Load[choices](u.choicesPath())
	c.configured = u.tables
	for i := 0; err == nil && i < len(c.Rules); i++ {
		c.Rules[i].parsed, err = source.ParsePatterns([]string{c.Rules[i].Pattern}, source.TableParts)
	}
	return c, err
}

// with returns the choices after a command.
func (c choices) with(command replica.Command) (choices, error) {
	switch action := command.Action; {
	case action == replica.PauseReplication || action == replica.ResumeReplication:
		c.Paused = action == replica.PauseReplication
	case opposites[action] != "":
		for _, pattern := range command.Patterns {
			parsed, err := source.ParsePatterns([]string{pattern}, source.TableParts)
			if err != nil {
				return c, err
			}
			c.Rules = append(slices.DeleteFunc(slices.Clone(c.Rules), func(r rule) bool {
				return r.Pattern == pattern && (r.Action == action || r.Action == opposites[action])
			}), rule{action, pattern, parsed})
		}
	case action != replica.ReloadTables && action != replica.SetDistributionKey:
		return c, fmt.Errorf("unknown action %q", action)
	}
	return c, nil
}

// Control implements replica.Controller, for the cluster's side too. It returns once Status shows the change.
func (k *Keeper) Control(ctx context.Context, command replica.Command) (touched []string, err error) {
	if command.Action == replica.DescribeTable {
		if lines, err := k.describeTable(command.Table); lines != nil || k.other == nil {
			return lines, err
		}
		return k.other.describeTable(command.Table)
	}
	patterns, err := source.ParsePatterns(command.Patterns, source.TableParts)
	if err != nil {
		return nil, err
	}
	for _, s := range k.sides() {
		s.surveyor.choosing.Lock()
		defer s.surveyor.choosing.Unlock()
	}
	before, after := k.choices, k.choices
	var entries []source.Entry
	if command.Action == replica.ConfigureTables {
		after.configured = patterns
	} else if after, entries, err = k.choose(ctx, command); err != nil {
		return nil, err
	}
	var oids []uint32
	for _, e := range entries {
		if patterns.Table(e) && (before.wants(e) || after.wants(e)) {
			touched, oids = append(touched, e.Names[0].String()), append(oids, e.OID)
		}
	}
	for _, s := range k.sides() {
		if after.Paused && !before.Paused {
			s.alignAll(ctx)
		}
		s.follow(after, command.Action, oids)
		if entries != nil {
			s.surveyor.adopt(entries)
		}
		s.surveys.raise()
	}
	slices.Sort(touched)
	return touched, nil
}

// choose saves the choices after a command. It lists the source's tables if the command names any.
func (k *Keeper) choose(ctx context.Context, command replica.Command) (after choices, entries []source.Entry, err error) {
	if len(command.Patterns) > 0 {
		entries, err = k.db.List(ctx)
	}
	if err == nil {
		after, err = k.choices.with(command)
	}
	if err == nil {
		err = statefile.Save(k.choicesPath(), after)
	}
	return after, entries, err
}

// follow takes up the choices that an action on some tables has led to.
func (k *Keeper) follow(after choices, action replica.Action, oids []uint32) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.choices, k.catalog.stale = after, true
	for _, oid := range oids {
		t := k.tables[oid]
		if t == nil {
			continue
		}
		if t.retryAt = (time.Time{}); action == replica.ReloadTables {
			t.noteReload("accel.reload_tables was called, by a DBA or by validation")
			k.discard(t)
		}
	}
}

// alignAll pauses with the tables at one commit, so that queries which accept old data can still join them.
func (k *Keeper) alignAll(ctx context.Context) {
	var tables []*tracked
	k.mu.Lock()
	for _, oid := range slices.Sorted(maps.Keys(k.tables)) {
		if t := k.tables[oid]; t.verified != "" {
			tables = append(tables, t)
		}
	}
	k.mu.Unlock()
	if lockTables(ctx, tables) != nil {
		return
	}
	defer unlockTables(tables)
	_, _ = k.applier.catchUp(tables, nil) // Pin refuses tables that are left apart.
	k.mu.Lock()
	defer k.mu.Unlock()
	k.choices.Paused = true
}
