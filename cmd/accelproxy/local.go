package main

import (
	"cmp"
	"context"
	"log/slog"
	"net"

	"accelproxy/accelerator"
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
}

// nodeInput is what the child process needs to know.
type nodeInput struct {
	Node        accelerator.Config
	Replication incremental.Config
	Logging     logFlags
}

func (f nodeFlags) startAccelerator(replication incremental.Config, first []link.Database, logging logFlags) (*supervisor.Supervisor, error) {
	node := accelerator.Config{DataDir: replication.DataDir, MemoryLimit: int64(f.Memory), TempSpace: int64(f.TempSpace),
		Threads: f.Threads, QueueLength: f.QueueLength}
	return supervisor.Start(supervisor.Config{DataDir: node.DataDir, Databases: first, Args: []string{"local-node"}, Logger: logging.logger()},
		nodeInput{node, replication, logging})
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
		return keep(ctx, replication, into.DB, into.Queue, logger)
	}, logger)
}

// keep starts all that keeps one database's copy.
func keep(ctx context.Context, replication incremental.Config, db *duck.DB, queue *priority.Queue, logger *slog.Logger) (replica.Keeper, func(), error) {
	if err := stored.DropLeftovers(ctx, db); err != nil {
		return nil, nil, err
	}
	tables, err := store.New(db)
	if err != nil {
		return nil, nil, err
	}
	logged := summary.Observe(tables)
	observed := groom.Observe(logged, queue)
	keeper, err := incremental.Open(ctx, replication, observed, logger)
	if err != nil {
		tables.Close()
		return nil, nil, err
	}
	stop := func() { keeper.Close(); tables.Close() }
	groomer, err := groom.Open(groom.Config{DB: db, Store: observed, Keeper: keeper, Queue: queue, DataDir: replication.DataDir, Logger: logger})
	if err != nil {
		stop()
		return nil, nil, err
	}
	summaries, err := summary.Open(summary.Config{DB: db, Store: logged, Inner: groomer, Copies: keeper,
		Planner: offload.PlanSummaries(replication.Source), Queue: queue, DataDir: replication.DataDir, Logger: logger})
	if err != nil {
		groomer.Close()
		stop()
		return nil, nil, err
	}
	expressions := stored.Open(stored.Config{DB: db, Inner: summaries, Copies: keeper, Between: groomer.Between, Queue: queue,
		Source: replication.Source, Logger: logger})
	transactions := repeatable.Open(expressions, keeper, db, logger)
	prover := collations.Start(transactions, replication.Source, logger)
	return prover, func() {
		prover.Close()
		transactions.Close()
		expressions.Close()
		summaries.Close()
		groomer.Close()
		stop()
	}, nil
}
