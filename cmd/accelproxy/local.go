package main

import (
	"context"
	"net"

	"accelproxy/accelerator"
	"accelproxy/accelerator/collations"
	"accelproxy/accelerator/groom"
	"accelproxy/accelerator/link"
	"accelproxy/accelerator/repeatable"
	"accelproxy/accelerator/store"
	"accelproxy/accelerator/summary"
	"accelproxy/accelerator/supervisor"
	"accelproxy/cmd/accelproxy/internal/config"
	"accelproxy/incremental"
	"accelproxy/internal/replica"
	"accelproxy/offload"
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

func (f nodeFlags) startAccelerator(replication incremental.Config, logging logFlags) (_ *supervisor.Supervisor, stop func(), _ error) {
	node := accelerator.Config{DataDir: replication.DataDir, MemoryLimit: int64(f.Memory), TempSpace: int64(f.TempSpace), Threads: f.Threads, QueueLength: f.QueueLength}
	lock, err := supervisor.LockFolder(node.DataDir)
	if err != nil {
		return nil, nil, err
	}
	local, err := supervisor.Start(supervisor.Config{DataDir: node.DataDir, Databases: []link.Database{{Tables: replication.Tables}}, Args: []string{"local-node"}, Logger: logging.logger()},
		nodeInput{node, replication, logging})
	return local, func() { local.Close(); _ = lock.Close() }, err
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
		db, queue := into.DB, into.Queue
		in.Replication.Tables = into.Tables
		tables, err := store.New(db)
		if err != nil {
			return nil, nil, err
		}
		logged := summary.Observe(tables)
		observed := groom.Observe(logged, queue)
		in.Replication.Memory = in.Node.MemoryLimit
		keeper, err := incremental.Open(ctx, in.Replication, observed, logger)
		if err != nil {
			tables.Close()
			return nil, nil, err
		}
		stop := func() { keeper.Close(); tables.Close() }
		groomer, err := groom.Open(groom.Config{DB: db, Store: observed, Keeper: keeper, Queue: queue, DataDir: in.Node.DataDir, Logger: logger})
		if err != nil {
			stop()
			return nil, nil, err
		}
		summaries, err := summary.Open(summary.Config{DB: db, Store: logged, Inner: groomer, Copies: keeper,
			Planner: offload.PlanSummaries(in.Replication.Source), Queue: queue, DataDir: in.Node.DataDir, Logger: logger})
		if err != nil {
			groomer.Close()
			stop()
			return nil, nil, err
		}
		transactions := repeatable.Open(summaries, keeper, db, logger)
		prover := collations.Start(transactions, in.Replication.Source, logger)
		return prover, func() { prover.Close(); transactions.Close(); summaries.Close(); groomer.Close(); stop() }, nil
	}, logger)
}
