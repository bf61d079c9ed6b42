package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"

	"accelproxy/accelerator/link"
	"accelproxy/accelerator/pool"
	"accelproxy/accelerator/supervisor"
	"accelproxy/incremental"
	"accelproxy/incremental/source"
)

type identityFlags struct {
	NodeCA   string `group:"Remote nodes" reload:"" name:"node-ca" placeholder:"FILE" help:"The authority that signs the certificates of proxies and nodes, and no others."`
	NodeCert string `group:"Remote nodes" reload:"" placeholder:"FILE" help:"This process's certificate."`
	NodeKey  string `group:"Remote nodes" reload:"" placeholder:"FILE" help:"Its key."`
}

func (f identityFlags) identity() (link.Identity, error) {
	if f.NodeCA == "" || f.NodeCert == "" || f.NodeKey == "" {
		return link.Identity{}, errors.New("proxies and nodes authenticate each other: give --node-ca, --node-cert and --node-key")
	}
	identity, err := link.LoadIdentity(f.NodeCA, f.NodeCert, f.NodeKey)
	if err != nil {
		return identity, fmt.Errorf("--node-ca, --node-cert and --node-key: %w", err)
	}
	return identity, nil
}

type poolFlags struct {
	Nodes []pool.Node `group:"Remote nodes" reload:"" placeholder:"NAME=HOST:PORT" help:"Use these accelerators, and run none here."`
	identityFlags
}

func (c *configuration) openPool(logger *slog.Logger) (_ *pool.Pool, stop func(), _ error) {
	server, err := source.NewServer(c.Source, incremental.DefaultName)
	if err != nil {
		return nil, nil, err
	}
	db, err := server.Open(0)
	if err != nil {
		return nil, nil, err
	}
	nodes, err := pool.Open(pool.Config{Nodes: c.Nodes, Identity: c.identity, Source: db.Identify, Logger: logger})
	if err != nil {
		db.Close()
		return nil, nil, err
	}
	return nodes, func() { nodes.Close(); db.Close() }, nil
}

type nodeCommand struct {
	replicationFlags
	nodeFlags
	NodeListen string `group:"Remote nodes" default:"127.0.0.1:7432" help:"Where proxies connect."`
	identityFlags
}

func (nodeCommand) Help() string {
	return `Example:

	accelproxy node --source postgres://accelproxy@db/shop --kafka kafka:9092 --tables 'public.*' \
		--node-listen :7432 --node-ca ca.crt --node-cert node.crt --node-key node.key`
}

func (c *nodeCommand) Run(ctx context.Context, logging logFlags) error {
	declineSignals(logging.logger())
	replication := c.replication()
	replication.Follow = true
	identity, err := c.identity()
	if err := errors.Join(err, replication.Validate(), c.cluster().Validate()); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", c.NodeListen)
	if err != nil {
		return fmt.Errorf("--node-listen: %w", err)
	}
	defer listener.Close()
	lock, err := supervisor.LockFolder(c.Data)
	if err != nil {
		return err
	}
	defer lock.Close()
	local, err := c.startAccelerator(replication, []link.Database{{Tables: c.Tables}}, logging)
	if err != nil {
		return err
	}
	defer local.Close()
	server := identity.NewServer(local)
	defer context.AfterFunc(ctx, server.Stop)()
	logging.logger().Info("serving proxies", "listen", listener.Addr().String(), "version", version)
	return server.Serve(listener)
}
