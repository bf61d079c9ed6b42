package summary

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"accelproxy/internal/replica"
)

// Control implements replica.Controller. CreateSummary returns when the summary is built.
func (k *Keeper) Control(ctx context.Context, command replica.Command) ([]string, error) {
	var act func(context.Context, replica.Definition) ([]string, error)
	switch command.Action {
	case replica.NoteSummaries:
		k.notes.add(command.Summaries)
		return nil, nil
	case replica.CreateSummary:
		act = k.create
	case replica.DropSummary:
		act = k.drop
	default:
		return k.Inner.Control(ctx, command)
	}
	if len(command.Summaries) != 1 {
		return nil, errors.New("the command must name one summary")
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(k.life, cancel)()
	if err := k.working.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer k.working.Release(1)
	return act(ctx, command.Summaries[0].Definition)
}

func (k *Keeper) find(name string) int {
	return slices.IndexFunc(k.entries, func(e *entry) bool { return e.Name == name })
}

// create can be repeated, since it may have reached only some of the nodes.
func (k *Keeper) create(ctx context.Context, d replica.Definition) ([]string, error) {
	if at := k.find(d.Name); at >= 0 {
		if old := k.entries[at]; old.SQL != d.SQL || old.TimeZone != d.TimeZone {
			return nil, fmt.Errorf("%s has another definition; drop it first", d.Name)
		}
		return []string{d.Name + " already exists"}, nil
	}
	e := newEntry(d)
	k.entries = append(k.entries, e)
	err := k.plan(ctx, k.Copies.Copies())
	if err == nil {
		k.publish()
		k.complete(ctx, e)
		err = ctx.Err()
	}
	if err == nil && e.problem != "" {
		err = fmt.Errorf("cannot build %s: %s", d.Name, e.problem)
	}
	if err == nil {
		err = k.save(k.entries)
	}
	switch {
	case err != nil:
		k.forget(e)
		return nil, err
	case len(e.recipes) == 0:
		return []string{d.Name + " will be built when its table is loaded; see accel.tables"}, nil
	}
	return []string{d.Name + " is ready"}, nil
}

// drop names nothing if there is no such summary.
func (k *Keeper) drop(_ context.Context, d replica.Definition) ([]string, error) {
	at := k.find(d.Name)
	if at < 0 {
		return nil, nil
	}
	e := k.entries[at]
	if err := k.save(slices.Delete(slices.Clone(k.entries), at, at+1)); err != nil {
		return nil, err
	}
	if e.automatic() {
		k.decline(e, "it was dropped")
	} else {
		k.forget(e)
	}
	return []string{d.Name + " is dropped"}, nil
}

func (k *Keeper) forget(e *entry) {
	k.entries = slices.DeleteFunc(k.entries, func(other *entry) bool { return other == e })
	k.notes.forget(e.Name)
	k.discard(e, all)
	k.publish()
}
