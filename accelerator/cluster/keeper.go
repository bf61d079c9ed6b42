package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"accelproxy/accelerator/collations"
	"accelproxy/incremental"
	"accelproxy/incremental/source"
	"accelproxy/internal/background"
	"accelproxy/internal/replica"
)

// Keeper adds the cluster's tables to a node's. It implements accelerator.Cluster.
type Keeper struct {
	collations.Keeper
	cluster *Cluster
	// remote is nil if no cluster is configured.
	node, remote *incremental.Keeper
	health       *health
	stop         func()
}

// Keep wraps inner. node is the replication beneath it, which was opened with the cluster's Side.
func (c *Cluster) Keep(inner collations.Keeper, node *incremental.Keeper) *Keeper {
	k := &Keeper{Keeper: inner, cluster: c, node: node, remote: node.Remote(), stop: func() {}}
	if k.remote != nil {
		k.health = newHealth(c, k.remote)
		k.stop = background.Start(context.Background(), k.health.watch)
	}
	return k
}

// Close comes before replication stops.
func (k *Keeper) Close() { k.stop() }

var errNoCluster = errors.New("no cluster is configured: start accelproxy with --trino, --iceberg-catalog and --warehouse")

// Control implements replica.Controller. SetDistributionKey does not wait for the tables to move.
func (k *Keeper) Control(ctx context.Context, command replica.Command) ([]string, error) {
	if command.Action != replica.SetDistributionKey {
		return k.Keeper.Control(ctx, command)
	}
	r := rule{Pattern: strings.Join(command.Patterns, ","), Column: strings.TrimSpace(command.Columns)}
	if err := r.parse(); err != nil {
		return nil, err
	}
	if !r.none() {
		if k.remote == nil {
			return nil, errNoCluster
		}
		if err := k.health.check(ctx); err != nil {
			return nil, fmt.Errorf("the cluster cannot be used, so nothing was changed: %w", err)
		}
		command.Action = replica.AddTables
	}
	tables, err := k.node.Describe(ctx, r.tables)
	if err == nil && tables == nil && !r.none() {
		err = fmt.Errorf("no table matches %s", r.Pattern)
	}
	if err == nil {
		err = k.cluster.placement.set(r, tables)
	}
	if err != nil {
		return nil, err
	}
	return k.node.Control(ctx, command)
}

// Status shows a table that is moving as its destination holds it.
func (k *Keeper) Status(ctx context.Context) (replica.Status, error) {
	status, err := k.Keeper.Status(ctx)
	if err != nil || k.remote == nil {
		return status, err
	}
	remote, err := k.remote.Status(ctx)
	status.Cluster, status.AppliedRows = k.health.status(), status.AppliedRows+remote.AppliedRows
	onNode := map[uint32]int{}
	for i, t := range status.Tables {
		onNode[t.OID] = i
	}
	for _, t := range remote.Tables {
		entry, copied := k.remote.Holds(t.OID)
		at, both := onNode[t.OID]
		switch {
		case entry == nil:
		case k.cluster.placement.Distributed(*entry):
			if t.Distribution = k.distribution(t, *entry, copied); both {
				status.Tables[at] = t
			} else {
				status.Tables = append(status.Tables, t)
			}
			status.Lag, status.Problem = max(status.Lag, t.Lag), cmp.Or(status.Problem, remote.Problem, status.Cluster.Problem)
		case both && k.cluster.placement.Replicated(*entry):
			status.Tables[at].Distribution = k.distribution(t, *entry, copied)
		}
	}
	slices.SortFunc(status.Tables, replica.TableStatus.Compare)
	return status, err
}

func (k *Keeper) distribution(t replica.TableStatus, entry source.Entry, copied *incremental.Copy) *replica.Distribution {
	d := &replica.Distribution{State: t.State}
	if r, ruled := k.cluster.placement.current.Load().rule(entry); ruled {
		d.Key = r.Column
	}
	if d.Replicated = !k.cluster.placement.Distributed(entry); copied != nil {
		shape := k.cluster.store.Shape(copied.Table.Name)
		if d.Skew, d.Files = shape.Skew, shape.Files; copied.Table.Distribution != 0 {
			d.Key = copied.Source.Attributes[copied.Table.Distribution-1].Name
		}
	}
	return d
}
