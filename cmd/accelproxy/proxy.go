package main

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"sync"
	"sync/atomic"

	"github.com/alecthomas/kong"
	"google.golang.org/grpc"

	"accelproxy/accelerator/pool"
	"accelproxy/accelerator/supervisor"
	"accelproxy/cmd/accelproxy/internal/databases"
	"accelproxy/cmd/accelproxy/internal/localsocket"
	"accelproxy/cmd/accelproxy/internal/upgrade"
	"accelproxy/console/export"
	"accelproxy/frontend"
	"accelproxy/incremental"
)

// proxy is a run of serve.
type proxy struct {
	// flags are those of the start, and current those of the latest reload. The demo has no parsed, and no signals.
	flags             *serveCommand
	parsed            *kong.Context
	current           atomic.Pointer[configuration]
	reloads, upgrades <-chan os.Signal
	logging           logFlags
	logger            *slog.Logger

	process *upgrade.Process
	folder  *os.File
	// Either node or nodes is set.
	node  *supervisor.Supervisor
	nodes *pool.Pool

	set       *databases.Set
	databases atomic.Pointer[map[string]*database]

	server   *frontend.Server
	web      *webServer
	exporter *export.Exporter
	local    *grpc.Server
	relaying sync.WaitGroup
	// localListener is nil if it could not be bound.
	localListener net.Listener

	// changing keeps reloads and upgrades apart, and switching guards the switch against databases that come and go.
	changing, switching sync.Mutex
	// duty ends when the process stops, or a new one takes over. Until then duties run.
	duty    context.Context
	relieve context.CancelFunc
	duties  sync.WaitGroup
	retired atomic.Bool
}

// serve tells listening its two addresses. It runs until ctx ends or, after an upgrade, until its last client has left.
func (p *proxy) serve(ctx context.Context, listening func(clients, console string)) error {
	var undo cleanup
	defer undo.run()
	p.logger = p.logging.logger()
	p.duty, p.relieve = context.WithCancel(context.WithoutCancel(ctx))
	defer p.relieve()
	if err := p.open(ctx, &undo); err != nil {
		return err
	}
	if err := p.takeCharge(ctx); err != nil {
		return err
	}
	p.logger.Info("serving", "listen", p.server.Addr().String(), "console", p.web.url, "login", p.web.link, "version", version, "pid", os.Getpid())
	listening(p.server.Addr().String(), p.web.link)

	served := make(chan error, 1)
	go func() { served <- p.server.Serve(ctx) }()
	var signalled sync.WaitGroup
	signals, stop := context.WithCancel(ctx)
	defer stop()
	signalled.Go(func() { p.followSignals(signals, ctx) })
	var err error
	select {
	case err = <-served:
		served = nil
	case <-ctx.Done():
	}
	awaitPredecessors := p.process.Stop(p.current.Load().DrainTimeout)
	if served != nil {
		err = <-served
	}
	stop()
	signalled.Wait()
	p.relaying.Wait()
	awaitPredecessors()
	return err
}

// cleanup runs its steps last to first.
type cleanup []func()

func (c *cleanup) add(step func()) { *c = append(*c, step) }

func (c *cleanup) run() {
	for i := len(*c) - 1; i >= 0; i-- {
		(*c)[i]()
	}
}

// open does all that can fail. A previous process is not disturbed by it.
func (p *proxy) open(ctx context.Context, undo *cleanup) error {
	c, err := p.flags.check()
	if err != nil {
		return err
	}
	p.current.Store(c)
	p.databases.Store(new(map[string]*database))
	c.apply()
	if p.process, err = upgrade.Begin(); err != nil {
		return err
	}
	if p.folder, err = p.process.Lock(c.Data, supervisor.LockFolder); err != nil {
		return err
	}
	undo.add(func() { _ = p.folder.Close() })
	listener, err := p.process.Listen("clients "+c.Listen, func() (net.Listener, error) { return net.Listen("tcp", c.Listen) })
	if err == nil {
		p.server, err = frontend.Listen(frontend.Config{Source: c.source, Listener: listener, Logger: p.logger, Settings: p.routed(c.clients)})
	}
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	if p.exporter, err = p.openExporter(ctx, listener.Addr()); err != nil {
		return fmt.Errorf("--otlp-endpoint: %w", err)
	}
	undo.add(func() {
		if !p.retired.Load() {
			p.exporter.Close()
		}
	})
	if p.web, err = p.listenConsole(); err != nil {
		return fmt.Errorf("--http: %w", err)
	}
	undo.add(p.web.close)
	if err := p.openAccelerator(c, undo); err != nil {
		return err
	}
	undo.add(p.closeDatabases)
	p.adopt(p.set.Current())
	name := localsocket.Name(listener.Addr())
	if p.localListener, err = p.process.Listen(name, func() (net.Listener, error) { return localsocket.Listen(name) }); err != nil {
		p.logger.Warn("the command line will need a free connection at the source, and an upgrade will leave older clients unaccelerated", "error", err)
	}
	undo.add(func() {
		if p.local != nil {
			p.local.Stop()
		}
	})
	return nil
}

func (p *proxy) openAccelerator(c *configuration, undo *cleanup) (err error) {
	_, unused := os.Stat(supervisor.CopyDir(c.Data))
	p.set, err = databases.Open(databases.Config{
		Source: c.Source, Home: c.source.Database, Data: c.Data, Used: unused == nil, Patterns: c.Databases, Apply: p.accelerate, Logger: p.logger,
		DropSlot: func(ctx context.Context, url string) error {
			return incremental.DropSlot(ctx, incremental.Config{Source: url, Name: c.ReplicationName})
		},
	})
	if err != nil {
		return err
	}
	if len(c.Nodes) > 0 {
		var stop func()
		if p.nodes, stop, err = c.openPool(p.logger); err == nil {
			undo.add(stop)
		}
		return err
	}
	if p.node, err = c.startAccelerator(c.replication(), p.copies(p.set.Current()), p.logging); err == nil {
		undo.add(p.node.Close)
	}
	return err
}

// takeCharge is the moment at which a previous process steps back.
func (p *proxy) takeCharge(ctx context.Context) error {
	if p.process.Upgraded() && p.node != nil {
		// The node waits for the previous one's files, but its program must be known to run.
		if _, err := p.node.Ping(ctx); err != nil {
			return fmt.Errorf("the new node does not start: %w", err)
		}
	}
	if err := p.process.Ready(); err != nil {
		return err
	}
	go p.web.serve()
	if p.localListener != nil {
		p.local = localsocket.Serve(p.localListener, gateway{proxy: p})
	}
	for _, db := range p.list() {
		db.history.Reread()
	}
	p.duties.Go(func() { p.set.Run(p.duty) })
	return nil
}
