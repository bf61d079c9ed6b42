package main

import (
	"context"
	"errors"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"accelproxy/accelerator/link"
	"accelproxy/cmd/accelproxy/internal/databases"
	"accelproxy/control"
	"accelproxy/control/history"
	"accelproxy/control/monitor"
	"accelproxy/frontend"
	"accelproxy/internal/background"
	"accelproxy/offload"
	"accelproxy/offload/summary"
	"accelproxy/priority"
	"accelproxy/validate"
)

const (
	// nodeTimeout is how long a change of databases waits for the node, which follows later if it is slow.
	nodeTimeout  = 5 * time.Second
	releaseTime  = time.Minute
	switchesFile = "switches.json"
)

// database is the proxy's parts for one that is accelerated.
type database struct {
	Key, Name   string
	accelerator *succession
	history     *history.History
	monitor     *monitor.Monitor
	validation  *validate.Service
	controls    *control.Router
	router      frontend.Router

	// stop ends its background work, and disconnect, unless it is nil, the part of that which connects to it.
	stop, disconnect func()
}

func (p *proxy) list() []*database {
	return slices.SortedFunc(maps.Values(*p.databases.Load()), func(a, b *database) int { return strings.Compare(a.Name, b.Name) })
}

// copies is what the node is to know.
func (p *proxy) copies(wanted []databases.Database) (copies []link.Database) {
	c := p.current.Load()
	for _, d := range wanted {
		if d.Name == c.source.Database {
			d.Name = ""
		}
		copies = append(copies, link.Database{Key: d.Key, Name: d.Name, Tables: c.Tables, Released: d.Released})
	}
	return copies
}

// accelerate makes these the databases that are accelerated. Calls never overlap.
func (p *proxy) accelerate(ctx context.Context, wanted []databases.Database) {
	if p.node != nil {
		ctx, cancel := context.WithTimeout(ctx, nodeTimeout)
		defer cancel()
		p.node.Copy(ctx, p.copies(wanted))
	}
	p.adopt(wanted)
}

func (p *proxy) adopt(wanted []databases.Database) {
	p.switching.Lock()
	defer p.switching.Unlock()
	next := map[string]*database{}
	for _, db := range p.list() {
		if slices.ContainsFunc(wanted, func(d databases.Database) bool { return d.Key == db.Key && d.Name == db.Name }) {
			next[db.Name] = db
		} else {
			db.connect(p, false)
			db.stop()
		}
	}
	for _, d := range wanted {
		if next[d.Name] == nil {
			next[d.Name] = p.openDatabase(d)
		}
		next[d.Name].connect(p, !d.Released)
	}
	p.databases.Store(&next)
}

func (p *proxy) closeDatabases() {
	p.relieve()
	p.duties.Wait()
	p.adopt(nil)
}

func (db *database) connect(p *proxy, wanted bool) {
	switch {
	case wanted && db.disconnect == nil:
		db.disconnect = background.Start(p.duty, db.validation.Run, func(ctx context.Context) { db.validation.Offload.Warm(ctx, db.validation.Source) })
	case !wanted && db.disconnect != nil:
		db.disconnect()
		db.disconnect = nil
	}
}

func (p *proxy) openDatabase(d databases.Database) *database {
	c, dir, logger := p.flags, databases.Dir(p.flags.Data, d.Key), p.logger
	source, options := c.Source, c.validation()
	if d.Name != p.current.Load().source.Database {
		source, logger = databases.URL(source, d.Name), logger.With("database", d.Name)
		if options.ShadowSource != "" {
			options.ShadowSource = databases.URL(options.ShadowSource, d.Name)
		}
	}
	db := &database{Key: d.Key, Name: d.Name, accelerator: &succession{own: p.nodes}}
	if p.node != nil {
		db.accelerator.own = p.node.For(d.Key)
	}
	_ = os.MkdirAll(dir, 0o700) // Whoever writes there says what is wrong.
	var err error
	if db.history, err = history.Open(filepath.Join(dir, switchesFile)); err != nil {
		logger.Error("acceleration is off until CALL accel.start_acceleration()", "error", err)
	} else if off := p.firstSwitches().Off(); off != db.history.Off() {
		_ = db.history.SwitchOff(off)
	}
	db.monitor = monitor.New(db.accelerator, db.history)
	p.exporter.Count(db.history, func() string { return p.label(db) })
	summaries := &summary.Service{Nodes: db.accelerator, Automatic: c.AutomaticMQTs, Expressions: c.StoredExpressions}
	queries := offload.New(offload.Config{
		Accelerator: db.accelerator, History: db.history, Rules: currentRules{p}, Summaries: summaries, SpoolDir: c.Data, Logger: logger,
	})
	db.validation = validate.Open(validate.Config{
		Options: options, Source: source, Dir: filepath.Join(dir, "validations"), Logger: logger, Offload: queries,
	})
	db.controls = control.New(control.Config{
		Copy: db.accelerator, History: db.history, Logger: logger, Closed: p.inCharge, SwitchOff: p.switchOff,
		AdminRole:  func() string { return p.current.Load().AdminRole },
		Views:      []control.View{db.validation.View(), control.SummariesView(summaries), control.ExpressionsView(summaries)},
		Procedures: append(control.SummaryProcedures(summaries, queries.DefineSummary), p.procedures()...),
		Importance: func(client frontend.Client) string {
			return currentRules{p}.For(client.User, client.Database, client.Application, client.Address).Default.String()
		},
	})
	db.router = frontend.Chain(db.controls, db.validation.Sampled(), db.validation.Gate(db.controls))
	// The clients that an upgrade leaves here still use summaries, which the node must hear of.
	monitoring, reporting := background.Start(p.duty, db.monitor.Run), background.Start(context.Background(), summaries.Run)
	db.stop = func() { monitoring(); reporting() }
	return db
}

func (p *proxy) procedures() []control.Procedure {
	return []control.Procedure{
		{Name: "reload", Run: func(ctx context.Context, _ []string) ([]string, error) { return p.reload(ctx) }},
		{Name: "release_database", Params: []string{"name"}, Run: func(ctx context.Context, args []string) ([]string, error) {
			return []string{"the database is released for one minute"}, p.set.Release(ctx, args[0], releaseTime)
		}},
	}
}

// firstSwitches are those in the data folder itself. A database that comes later takes its switch from them.
func (p *proxy) firstSwitches() *history.History {
	first, _ := history.Open(filepath.Join(p.flags.Data, switchesFile))
	return first
}

// switchOff acts on every database.
func (p *proxy) switchOff(off bool) (err error) {
	p.switching.Lock()
	defer p.switching.Unlock()
	for _, db := range p.list() {
		err = errors.Join(err, db.history.SwitchOff(off))
	}
	if first := p.firstSwitches(); err == nil && first.Off() != off {
		err = first.SwitchOff(off)
	}
	return err
}

type currentRules struct{ *proxy }

func (r currentRules) For(user, database, application string, address netip.Addr) priority.Class {
	return priority.Rules(r.current.Load().Rule).For(user, database, application, address)
}
