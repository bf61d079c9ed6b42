package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/sync/errgroup"

	"accelproxy/cmd/accelproxy/internal/config"
	"accelproxy/control"
	"accelproxy/control/history"
	"accelproxy/control/monitor"
	"accelproxy/frontend"
	"accelproxy/internal/replica"
	"accelproxy/offload"
	"accelproxy/offload/summary"
	"accelproxy/priority"
	"accelproxy/validate"
)

type serveCommand struct {
	replicationFlags

	Listen       string                        `group:"Clients" default:"127.0.0.1:6432" help:"Where clients connect."`
	TLSCert      string                        `group:"Clients" name:"tls-cert" and:"tls" placeholder:"FILE" help:"Offer clients TLS with this certificate."`
	TLSKey       string                        `group:"Clients" name:"tls-key" and:"tls" placeholder:"FILE" help:"Its key."`
	AdminRole    string                        `group:"Clients" placeholder:"ROLE" help:"Its members may call the accel procedures, as superusers may."`
	Rule         config.Records[priority.Rule] `group:"Clients" placeholder:"{...}" help:"Importance by connection, such as '{role=\"etl\", importance=5}'. The first match decides."`
	DrainTimeout time.Duration                 `group:"Clients" default:"10s" help:"How long open transactions may go on after SIGTERM."`

	AutomaticMQTs bool `group:"Accelerator" name:"automatic-mqts" default:"true" negatable:"" help:"Give aggregates that recur a materialized query table."`

	accessFlags
	budgetFlags
	nodeFlags
	poolFlags
	validationFlags
	consoleFlags
}

func (serveCommand) Help() string {
	return `Examples:

	accelproxy serve --source postgres://accelproxy@db/shop --tables 'public.*,sales.orders'
	accelproxy serve --config /etc/accelproxy/accelproxy.toml`
}

// proxy is what the parts of serve share.
type proxy struct {
	source      *pgconn.Config
	tls         *tls.Config
	clients     frontend.Settings
	ready       func() error
	accelerator replica.Accelerator
	history     *history.History
	monitor     *monitor.Monitor
	validation  *validate.Service
	summaries   *summary.Service
	logger      *slog.Logger
}

func (c *serveCommand) Run(ctx context.Context, logging logFlags) error {
	return c.serve(ctx, logging, func(_, _ string) {})
}

// serve tells listening its two addresses, and runs until ctx ends.
func (c *serveCommand) serve(ctx context.Context, logging logFlags, listening func(clients, console string)) error {
	p, err := c.check(logging.logger())
	if err != nil {
		return err
	}
	c.budgetFlags.apply()
	accelerator, stop, err := c.openAccelerator(logging)
	if err != nil {
		return err
	}
	defer stop()
	if p.history, err = history.Open(filepath.Join(c.Data, "switches.json")); err != nil {
		p.logger.Error("acceleration is off until CALL accel.start_acceleration()", "error", err)
	}
	p.accelerator, p.monitor = accelerator, monitor.New(accelerator, p.history)
	p.summaries = &summary.Service{Nodes: accelerator, Automatic: c.AutomaticMQTs}
	queries := offload.New(offload.Config{
		Accelerator: p.accelerator, History: p.history, Rules: priority.Rules(c.Rule), Summaries: p.summaries, SpoolDir: c.Data, Logger: p.logger,
	})
	p.validation = validate.Open(validate.Config{
		Options: c.validation(), Source: c.Source, Dir: filepath.Join(c.Data, "validations"), Logger: p.logger, Offload: queries,
	})
	router := c.router(p)

	group, ctx := errgroup.WithContext(ctx)
	p.clients.TLS, p.clients.Router, p.clients.DrainTimeout = p.tls, router, c.DrainTimeout
	server, err := frontend.Listen(frontend.Config{Source: p.source, Listen: c.Listen, Logger: p.logger, Settings: p.clients})
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	p.ready = server.Ready
	web, err := c.openConsole(ctx, p, c.Data)
	if err != nil {
		return fmt.Errorf("--http: %w", err)
	}
	defer web.close()
	p.logger.Info("serving", "listen", server.Addr().String(), "console", web.url, "login", web.link, "version", version)
	listening(server.Addr().String(), web.link)
	group.Go(func() error { queries.Warm(ctx, c.Source); return nil })
	group.Go(func() error { p.monitor.Run(ctx); return nil })
	group.Go(func() error { p.validation.Run(ctx); return nil })
	group.Go(func() error { p.summaries.Run(ctx); return nil })
	group.Go(func() error { return server.Serve(ctx) })
	return group.Wait()
}

// check refuses a configuration that can never work, before anything starts.
func (c *serveCommand) check(logger *slog.Logger) (p *proxy, err error) {
	if err := errors.Join(c.replication().Validate(), priority.Rules(c.Rule).Validate(), c.validation().Check()); err != nil {
		return nil, err
	}
	p = &proxy{logger: logger}
	if p.source, err = pgconn.ParseConfig(c.Source); err != nil {
		return nil, err
	}
	if p.source.Database == "" {
		p.source.Database = p.source.User
	}
	if p.clients, err = c.accessFlags.settings(); err != nil {
		return nil, err
	}
	if c.TLSCert != "" {
		pair, err := tls.LoadX509KeyPair(c.TLSCert, c.TLSKey)
		if err != nil {
			return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
		}
		p.tls = &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}
	}
	return p, nil
}

func (c *serveCommand) router(p *proxy) frontend.Router {
	rules := priority.Rules(c.Rule)
	controls := control.New(control.Config{
		Copy: p.accelerator, History: p.history, AdminRole: c.AdminRole, Logger: p.logger,
		Views:      []control.View{p.validation.View(), control.SummariesView(p.summaries)},
		Procedures: control.SummaryProcedures(p.summaries, p.validation.Offload.DefineSummary),
		Importance: func(client frontend.Client) string {
			return rules.For(client.User, client.Database, client.Application, client.Address).Default.String()
		},
	})
	return frontend.Chain(controls, p.validation.Sampled(), p.validation.Gate(controls))
}
