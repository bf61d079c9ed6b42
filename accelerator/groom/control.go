package groom

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"accelproxy/incremental"
	"accelproxy/incremental/source"
	"accelproxy/internal/replica"
	"accelproxy/internal/statefile"
)

// Status implements replica.Controller.
func (g *Groomer) Status(ctx context.Context) (replica.Status, error) {
	status, err := g.Keeper.Status(ctx)
	rows := make(map[uint32]*replica.TableStatus, len(status.Tables))
	for i, t := range status.Tables {
		rows[t.OID] = &status.Tables[i]
	}
	copies := g.Keeper.Copies()
	g.mutex.Lock()
	defer g.mutex.Unlock()
	for _, c := range copies {
		keys, _ := g.keys(c)
		row := rows[c.Source.OID]
		if row == nil || len(keys) == 0 {
			continue
		}
		names := make([]string, len(keys))
		for i, key := range keys {
			names[i] = columnName(c, key)
		}
		row.Keys = strings.Join(names, ", ")
		if s := g.state(c); slices.Equal(s.Keys, keys) {
			row.Ordered = max(0, 1-float64(s.Added)/float64(max(c.Rows, 1)))
		}
	}
	return status, err
}

// Control implements replica.Controller. GroomTables returns when the work is done; SetOrganizingKeys does not wait.
func (g *Groomer) Control(ctx context.Context, command replica.Command) (names []string, err error) {
	if command.Action != replica.SetOrganizingKeys && command.Action != replica.GroomTables {
		return g.Keeper.Control(ctx, command)
	}
	patterns, err := source.ParsePatterns(command.Patterns, source.TableParts)
	if err != nil {
		return nil, err
	}
	copies := slices.DeleteFunc(g.Keeper.Copies(), func(c incremental.Copy) bool { return !patterns.Table(c.Source.Entry) })
	for _, c := range copies {
		names = append(names, c.Source.Names[0].String())
	}
	slices.Sort(names)
	if command.Action == replica.SetOrganizingKeys {
		return names, g.setKeys(rule{Pattern: strings.Join(command.Patterns, ","), Columns: command.Columns}, copies)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(g.life, cancel)()
	for _, c := range copies {
		if err := g.groom(ctx, c, true); err != nil {
			return nil, fmt.Errorf("cannot groom %s: %w", c.Source.Names[0], err)
		}
	}
	return names, nil
}

func (g *Groomer) setKeys(r rule, copies []incremental.Copy) error {
	if err := r.parse(); err != nil {
		return err
	}
	for _, c := range copies {
		if _, err := r.keys(c); err != nil {
			return err
		}
	}
	g.mutex.Lock()
	defer g.mutex.Unlock()
	rules := append(slices.DeleteFunc(slices.Clone(g.rules), func(old rule) bool { return old.Pattern == r.Pattern }), r)
	if err := statefile.Save(g.rulesPath(), rules); err != nil {
		return err
	}
	g.rules = rules
	for _, c := range copies {
		g.state(c).restUntil = time.Time{}
	}
	return nil
}
