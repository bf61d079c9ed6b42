package main

import (
	"cmp"
	"context"
	"log/slog"
	"net"
	"slices"

	"accelproxy/accelerator"
	"accelproxy/accelerator/cluster"
	"accelproxy/accelerator/collations"
	"accelproxy/accelerator/duck"
	"accelproxy/accelerator/groom"
	"accelproxy/accelerator/link"
	"accelproxy/accelerator/repeatable"
	"accelproxy/accelerator/store"
	"accelproxy/accelerator/stored"
	"accelproxy/accelerator/summary"
	"accelproxy/accelerator/supervisor"
	"accelproxy/cmd/accelproxy/internal/config"
	"accelproxy/cmd/accelproxy/internal/databases"
	"accelproxy/incremental"
	"accelproxy/internal/replica"
	"accelproxy/offload"
	"accelproxy/priority"
)

type nodeFlags struct {
	Memory      config.Bytes `group:"Accelerator" placeholder:"SIZE" help:"The most memory for the accelerator, such as 8GiB. Past it, queries spill to disk."`
	TempSpace   config.Bytes `group:"Accelerator" placeholder:"SIZE" help:"The most disk for queries that spill; by default a quarter of what is free."`
	Threads     int          `group:"Accelerator" placeholder:"N" help:"DuckDB's threads; by default one for each core."`
	QueueLength int          `group:"Accelerator" placeholder:"N" help:"The most queries that wait at one priority."`
	clusterFlags
}

// nodeInput is what the child process needs to know.
type nodeInput struct {
	Node        accelerator.Config
	Replication incremental.Config
	Cluster     cluster.Config
	Logging     logFlags
}

func (f nodeFlags) startAccelerator(replication incremental.Config, first []link.Database, logging logFlags) (*supervisor.Supervisor, error) {
	node := accelerator.Config{DataDir: replication.DataDir, MemoryLimit: int64(f.Memory), TempSpace: int64(f.TempSpace),
		Threads: f.Threads, QueueLength: f.QueueLength}
	return supervisor.Start(supervisor.Config{DataDir: node.DataDir, Databases: first, Args: []string{"local-node"}, Logger: logging.logger()},
		nodeInput{node, replication, f.cluster(), logging})
}

// replicationOf narrows the settings of all databases to one.
func replicationOf(all incremental.Config, database link.Database) incremental.Config {
	if database.Name != "" {
		all.Source = databases.URL(all.Source, database.Name)
	}
	all.DataDir, all.Tables = databases.Dir(all.DataDir, database.Key), database.Tables
	return all
}

// childCommand is the process that startAccelerator supervises.
type childCommand struct{}

func (childCommand) Run() error {
	supervisor.Child(runNode)
	return nil
}

func runNode(ctx context.Context, in nodeInput, listener net.Listener) error {
	logger := in.Logging.logger()
	return accelerator.Run(ctx, in.Node, listener, func(ctx context.Context, into accelerator.Copy) (replica.Keeper, func(), error) {
		replication := replicationOf(in.Replication, into.Database)
		replication.Memory = cmp.Or(in.Node.MemoryLimit, incremental.DefaultMemory) / int64(into.Among)
		logger := logger
		if into.Name != "" {
			logger = logger.With("database", into.Name)
		}
		return keep(ctx, replication, in.Cluster, into.DB, into.Queue, logger)
	}, logger)
}

// keep starts all that keeps one database's copy.
func keep(ctx context.Context, replication incremental.Config, remote cluster.Config, db *duck.DB, queue *priority.Queue, logger *slog.Logger) (_ replica.Keeper, _ func(), err error) {
	var closers []func()
	stop := func() {
		for _, closePart := range slices.Backward(closers) {
			closePart()
		}
	}
	// opened notes a part that has opened, or else closes those before it.
	opened := func(closePart func()) bool {
		if err != nil {
			stop()
			return false
		}
		closers = append(closers, closePart)
		return true
	}
	if err := stored.DropLeftovers(ctx, db); err != nil {
		return nil, nil, err
	}
	tables, err := store.New(db)
	if !opened(tables.Close) {
		return nil, nil, err
	}
	distributed, err := cluster.Open(remote, replication, logger)
	if !opened(distributed.Close) {
		return nil, nil, err
	}
	logged := summary.Observe(tables)
	observed := groom.Observe(logged, queue)
	keeper, err := incremental.Open(ctx, replication, observed, distributed.Side(), logger)
	if !opened(keeper.Close) {
		return nil, nil, err
	}
	groomer, err := groom.Open(groom.Config{DB: db, Store: observed, Keeper: keeper, Queue: queue, DataDir: replication.DataDir, Logger: logger})
	if !opened(groomer.Close) {
		return nil, nil, err
	}
	summaries, err := summary.Open(summary.Config{DB: db, Store: logged, Inner: groomer, Copies: keeper,
		Planner: offload.PlanSummaries(replication.Source), Queue: queue, DataDir: replication.DataDir, Logger: logger})
	if !opened(summaries.Close) {
		return nil, nil, err
	}
	expressions := stored.Open(stored.Config{DB: db, Inner: summaries, Copies: keeper, Between: groomer.Between, Queue: queue,
		Source: replication.Source, Logger: logger})
	transactions := repeatable.Open(expressions, keeper, db, logger)
	prover := collations.Start(transactions, replication.Source, logger)
	all := distributed.Keep(prover, keeper)
	closers = append(closers, expressions.Close, transactions.Close, prover.Close, all.Close)
	return all, stop, nil
}
