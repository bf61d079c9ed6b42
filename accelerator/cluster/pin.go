package cluster

import (
	"context"
	"fmt"
	"strings"
	"time"

	"accelproxy/accelerator"
	"accelproxy/accelerator/cluster/lake"
	"accelproxy/internal/background"
	"accelproxy/internal/replica"
)

const (
	// leastEstimate is the least that the source must take for Trino to be worth its start-up.
	leastEstimate = 300 * time.Millisecond
	// mostReplicated is the most rows that one query has copied to the cluster unasked.
	mostReplicated = 10_000_000
	loadedEvery    = 20 * time.Millisecond
)

var (
	errQuick = &replica.Refusal{Cause: replica.NoGain, Detail: "the source is likely to answer before the cluster has started"}
	errDown  = &replica.Refusal{Cause: replica.Behind, Detail: "the cluster is not answering", Advice: "See accel.status, and Trino's own log."}
	errMoved = &replica.Refusal{Cause: replica.Altered, Detail: "a table has just been copied again"}
)

// Serves implements accelerator.Cluster. A table that is moving is read where it was until it is ready.
func (k *Keeper) Serves(request replica.PinRequest) bool {
	if k.remote == nil {
		return false
	}
	preferred := strings.EqualFold(request.Node, replica.ClusterName) && len(request.Tables) > 0
	for _, want := range request.Tables {
		entry, there := k.remote.Holds(want.OID)
		if preferred = preferred && there != nil; entry == nil {
			continue
		}
		_, here := k.node.Holds(want.OID)
		if distributed := k.cluster.placement.Distributed(*entry); distributed && (here == nil || there != nil) || here == nil && there != nil {
			return true
		}
	}
	return preferred
}

// PinCluster implements accelerator.Cluster.
func (k *Keeper) PinCluster(ctx context.Context, request replica.PinRequest, begin func() error) (replica.Pinned, accelerator.Fetch, func(), error) {
	if err := k.admit(ctx, &request); err != nil {
		return replica.Pinned{}, nil, nil, err
	}
	var view *lake.View
	pinned, unpin, err := k.remote.Pin(ctx, request, func() error {
		var names []string
		for _, want := range request.Tables {
			if _, copied := k.remote.Holds(want.OID); copied != nil {
				names = append(names, copied.Table.Name)
			}
		}
		view = k.cluster.store.View(names...)
		return nil
	})
	release := func() {
		if view != nil {
			view.Close()
		}
		if unpin != nil {
			unpin()
		}
	}
	if err == nil {
		err = k.complete(ctx, &pinned, view, request, begin)
	}
	if err != nil {
		release()
		return pinned, nil, nil, err
	}
	return pinned, func(ctx context.Context, sql string, priority replica.Priority, add func([][]byte) error) error {
		return k.health.run(ctx, view, sql, priority, add)
	}, release, nil
}

// complete names the tables for Trino, and begins the transaction in which DuckDB finishes.
func (k *Keeper) complete(ctx context.Context, pinned *replica.Pinned, view *lake.View, request replica.PinRequest, begin func() error) error {
	for oid, t := range pinned.Tables {
		if t.Name = view.Relation(t.Name); t.Name == "" {
			return errMoved
		}
		pinned.Tables[oid] = t
	}
	local, release, err := k.Pin(ctx, replica.PinRequest{Server: request.Server, Collations: request.Collations}, begin)
	if err == nil {
		release()
	}
	pinned.Cluster, pinned.Collations = true, local.Collations
	return err
}

// admit refuses what the cluster should not run, and replicates the tables that it lacks. A query that is not in a
// hurry waits for those, out of its own time.
func (k *Keeper) admit(ctx context.Context, request *replica.PinRequest) error {
	switch {
	case k.health.status().Problem != "":
		return errDown
	case request.Estimate > 0 && request.Estimate < leastEstimate:
		return errQuick
	}
	for deadline := time.Now().Add(request.Wait); ; request.Wait = max(time.Until(deadline), 0) {
		loading, err := k.replicate(request.Tables)
		switch {
		case err != nil || loading == "":
			return err
		case request.Impatient || request.Wait < loadedEvery || !background.Sleep(ctx, loadedEvery):
			return &replica.Refusal{Cause: replica.Behind, Detail: loading + " is being replicated to the cluster",
				Advice: "Nothing to do: the query is accelerated once that is done."}
		}
	}
}

// replicate has the cluster copy the tables that only the node has, and names one that is not there yet.
func (k *Keeper) replicate(tables []replica.Want) (loading string, _ error) {
	var lacking []uint32
	var rows int64
	for _, want := range tables {
		_, here := k.node.Holds(want.OID)
		if _, there := k.remote.Holds(want.OID); here == nil || there != nil {
			continue
		}
		if loading = here.Source.Names[0].String(); k.cluster.placement.Replicated(here.Source.Entry) || k.cluster.placement.Distributed(here.Source.Entry) {
			continue
		}
		if lacking, rows = append(lacking, want.OID), rows+here.Rows; rows > mostReplicated {
			return "", &replica.Refusal{Cause: replica.TooLarge, Detail: fmt.Sprintf("it joins a distributed table to %s, which is too large to replicate", loading),
				Advice: "Distribute that table too, with CALL accel.set_distribution_key."}
		}
	}
	if lacking == nil {
		return loading, nil
	}
	defer k.remote.Resurvey()
	return loading, k.cluster.placement.replicate(lacking)
}
