package cluster

import (
	"context"
	"log/slog"
	"path/filepath"

	"accelproxy/accelerator/cluster/lake"
	"accelproxy/incremental"
)

// Cluster is one database's part of the cluster, and the choice of its tables.
type Cluster struct {
	config    Config
	placement *placement
	// store is nil if no cluster is configured.
	store      *lake.Store
	disconnect func()
	logger     *slog.Logger
}

// Open needs none of the cluster's servers to be up.
func Open(config Config, replication incremental.Config, logger *slog.Logger) (_ *Cluster, err error) {
	c := &Cluster{config: config, logger: logger}
	if c.placement, err = loadPlacement(filepath.Join(replication.DataDir, "distribution.json")); err != nil || !config.Given() {
		return c, err
	}
	c.store, c.disconnect, err = config.openStore(replication, filepath.Join(replication.DataDir, "cluster"), logger)
	return c, err
}

func (c Config) openStore(replication incremental.Config, dir string, logger *slog.Logger) (*lake.Store, func(), error) {
	parts, disconnect, err := c.connect()
	if err != nil {
		return nil, nil, err
	}
	// Half of replication's share of the node's memory.
	const memoryPart = 8
	store, err := lake.Open(lake.Config{Parts: parts, Dir: dir, Buckets: c.Buckets, Memory: replication.Memory / memoryPart, Logger: logger,
		Owner: func(ctx context.Context) (string, error) { return incremental.Identify(ctx, replication) }})
	if err != nil {
		disconnect()
		return nil, nil, err
	}
	return store, disconnect, nil
}

// Side is what replication needs of it.
func (c *Cluster) Side() incremental.Cluster {
	if c.store == nil {
		return incremental.Cluster{Placement: c.placement}
	}
	return incremental.Cluster{Placement: c.placement, Store: c.store}
}

// Close comes after replication has stopped.
func (c *Cluster) Close() {
	if c.store != nil {
		c.store.Close()
		c.disconnect()
	}
}
