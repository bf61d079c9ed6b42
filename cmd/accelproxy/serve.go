package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/alecthomas/kong"
	"github.com/jackc/pgx/v5/pgconn"

	"accelproxy/accelerator/link"
	"accelproxy/accelerator/pool"
	"accelproxy/cmd/accelproxy/internal/config"
	"accelproxy/frontend"
	"accelproxy/priority"
)

// A flag that is tagged reload takes effect without a restart.
type serveCommand struct {
	replicationFlags
	databasesFlag

	Listen       string                        `group:"Clients" default:"127.0.0.1:6432" help:"Where clients connect."`
	TLSCert      string                        `group:"Clients" reload:"" name:"tls-cert" and:"tls" placeholder:"FILE" help:"Offer clients TLS with this certificate."`
	TLSKey       string                        `group:"Clients" reload:"" name:"tls-key" and:"tls" placeholder:"FILE" help:"Its key."`
	AdminRole    string                        `group:"Clients" reload:"" placeholder:"ROLE" help:"Its members may call the accel procedures, as superusers may."`
	Rule         config.Records[priority.Rule] `group:"Clients" reload:"" placeholder:"{...}" help:"Importance by connection, such as '{role=\"etl\", importance=5}'. The first match decides."`
	DrainTimeout time.Duration                 `group:"Clients" reload:"" default:"10s" help:"How long open transactions may go on after SIGTERM."`

	AutomaticMQTs     bool `group:"Accelerator" name:"automatic-mqts" default:"true" negatable:"" help:"Give aggregates that recur a materialized query table."`
	StoredExpressions bool `group:"Accelerator" default:"true" negatable:"" help:"Store the values of costly expressions that recur."`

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

func (c *serveCommand) Run(ctx context.Context, logging logFlags, parsed *kong.Context) error {
	// A signal that comes during the start waits here.
	reloads, upgrades := make(chan os.Signal, 1), make(chan os.Signal, 1)
	signal.Notify(reloads, syscall.SIGHUP)
	signal.Notify(upgrades, syscall.SIGUSR2)
	p := &proxy{flags: c, parsed: parsed, logging: logging, reloads: reloads, upgrades: upgrades}
	return p.serve(ctx, func(_, _ string) {})
}

// configuration is the flags, with what their files hold.
type configuration struct {
	*serveCommand
	source   *pgconn.Config
	clients  frontend.Settings
	identity link.Identity
}

// check refuses a configuration that can never work, and changes nothing.
func (c *serveCommand) check() (_ *configuration, err error) {
	if err := errors.Join(c.replication().Validate(), c.cluster().Validate(), priority.Rules(c.Rule).Validate(), c.validation().Check()); err != nil {
		return nil, err
	}
	switch several := len(c.Databases) > 0; {
	case several && len(c.Nodes) > 0:
		return nil, errors.New("--databases needs the accelerator beside the proxy: a remote node copies one database, so give each a proxy")
	case len(c.Nodes) > 0 && c.cluster().Given():
		return nil, errors.New("--trino cannot go with --nodes: the nodes write to the cluster and read it, so give it to each of them")
	case several && c.KafkaTopic != "":
		return nil, errors.New("--kafka-topic cannot go with --databases: each database has a topic of its own, named after its slot")
	case c.HTTPTLS && c.TLSCert == "":
		return nil, errors.New("--http-tls needs --tls-cert and --tls-key")
	}
	checked := &configuration{serveCommand: c}
	if checked.source, err = pgconn.ParseConfig(c.Source); err != nil {
		return nil, err
	}
	if checked.source.Database == "" {
		checked.source.Database = checked.source.User
	}
	if checked.clients, err = c.settings(); err != nil {
		return nil, err
	}
	checked.clients.DrainTimeout = c.DrainTimeout
	if c.TLSCert != "" {
		pair, err := tls.LoadX509KeyPair(c.TLSCert, c.TLSKey)
		if err != nil {
			return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
		}
		checked.clients.TLS = &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}
	}
	if len(c.Nodes) > 0 {
		if err := pool.Validate(c.Nodes); err != nil {
			return nil, fmt.Errorf("--nodes: %w", err)
		}
		checked.identity, err = c.identity()
	}
	return checked, err
}
