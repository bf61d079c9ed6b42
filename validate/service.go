package validate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/robfig/cron/v3"

	"accelproxy/control/history"
	"accelproxy/internal/background"
	"accelproxy/internal/replica"
	"accelproxy/internal/sqltext/sqlfiles"
	"accelproxy/offload"
)

// Options are a DBA's choices.
type Options struct {
	// Schedule is a cron expression; "" and "off" mean never.
	Schedule string
	// Queries is a folder of .sql files, read at each run. It can be empty.
	Queries string
	Tables  bool
	// ShadowSource is the login with which shadow mode compares, or "" for no shadow mode.
	ShadowSource string
	// ShadowInterval is the least time between two samples of one shape, and ShadowMinTime the least time that an
	// execution must have taken on the source.
	ShadowInterval, ShadowMinTime time.Duration
}

// Check refuses options that can never work.
func (o Options) Check() error {
	if _, err := o.schedule(); err != nil {
		return fmt.Errorf("--validate-schedule: %w; give five cron fields such as '0 3 * * *', or off", err)
	}
	if _, err := o.statements(); err != nil {
		return fmt.Errorf("--validate-queries: %w", err)
	}
	if _, err := pgx.ParseConfig(o.ShadowSource); o.ShadowSource != "" && err != nil {
		return fmt.Errorf("--shadow-source: %w", err)
	}
	return nil
}

func (o Options) schedule() (cron.Schedule, error) {
	spec := strings.TrimSpace(o.Schedule)
	if spec == "" || strings.EqualFold(spec, "off") {
		return nil, nil
	}
	if strings.Contains(spec, "=") && !strings.Contains(spec, " ") { // The parser would crash.
		return nil, fmt.Errorf("%q has only a time zone", spec)
	}
	schedule, err := cron.ParseStandard(spec)
	if err == nil && schedule.Next(time.Now()).IsZero() {
		err = fmt.Errorf("%q never comes", spec)
	}
	return schedule, err
}

func (o Options) statements() ([]sqlfiles.Statement, error) {
	if o.Queries == "" {
		return nil, nil
	}
	return sqlfiles.Read(o.Queries)
}

// Config is what a Service works with.
type Config struct {
	Options
	// Source is the URL with which scheduled runs connect, and Dir the folder for the history.
	Source, Dir string
	Offload     *offload.Router
	Logger      *slog.Logger
}

// Service is validation inside the proxy.
type Service struct {
	Config
	store   *store
	sampler sampler
}

// Open reads the history. The options have been checked.
func Open(config Config) *Service {
	s := &Service{Config: config, store: openStore(config.Dir, config.Logger)}
	s.sampler.open(config.Options)
	return s
}

// Run validates on the schedule and in shadow mode, until ctx ends.
func (s *Service) Run(ctx context.Context) {
	var shadow sync.WaitGroup
	defer shadow.Wait()
	shadow.Go(func() { s.shadow(ctx) })
	schedule, _ := s.schedule()
	for schedule != nil && background.Sleep(ctx, time.Until(schedule.Next(time.Now()))) {
		s.nightly(ctx)
	}
}

// Runs lists the history, newest first. The caller must not change it.
func (s *Service) Runs() []Run { return s.store.list() }

// nightly records a run even if it fails, so that a night that checked nothing does not pass for a good one.
func (s *Service) nightly(ctx context.Context) {
	run := newRun(nightlyRun)
	// This stands if the process ends first. A failure to write it is logged with the result's.
	run.Problem = "the proxy stopped during the run"
	_ = s.store.write(run)
	items, err := s.scheduled(ctx)
	if ctx.Err() != nil {
		return
	}
	if run.Items, run.Problem = append(run.Items, items...), ""; err != nil {
		s.Logger.Error("validation did not finish", "error", err)
		run.Problem = err.Error()
	}
	s.record(ctx, &run)
}

func (s *Service) scheduled(ctx context.Context) ([]Item, error) {
	var w work
	if s.Tables {
		status, err := s.Offload.Accelerator.Status(ctx)
		if err != nil {
			return nil, fmt.Errorf("the accelerator did not answer: %w", err)
		}
		if status.Problem != "" && len(status.Tables) == 0 {
			return nil, errors.New(status.Problem)
		}
		w.tables = status.Tables
		for _, node := range status.Nodes {
			if node.Reachable {
				w.nodes = append(w.nodes, node.Name)
			}
		}
	}
	session, closeAll, err := openLocal(ctx, s.Source, s.Offload)
	if err != nil {
		return nil, err
	}
	defer closeAll()
	var unread error
	w.statements, unread = s.statements()
	items, err := session.run(ctx, w)
	return items, cmp.Or(err, unread)
}

func (s *Service) record(ctx context.Context, run *Run) {
	s.quarantine(ctx, run.Items)
	s.keep(*run)
	t := run.Tally()
	s.Logger.Info("validated", "kind", run.Kind, "ok", t.OK, "probably_ok", t.ProbablyOK, "probably_not_ok", t.Differing, "not_accelerated", t.NotAccelerated)
}

func (s *Service) keep(run Run) {
	if err := s.store.put(run); err != nil {
		s.Logger.Error("cannot store a validation", "error", err)
	}
}

// quarantine takes what failed out of service. Tables come first among the items.
func (s *Service) quarantine(ctx context.Context, items []Item) {
	var reloaded []uint32
	for i := range items {
		item := &items[i]
		if item.Grade != ProbablyNotOK {
			continue
		}
		var err error
		switch {
		case item.Kind == tableItem:
			item.Action, reloaded = "the table is being reloaded", append(reloaded, item.Tables...)
			_, err = s.Offload.Accelerator.Control(ctx, replica.Command{Action: replica.ReloadTables, Patterns: []string{item.Pattern}})
		case slices.ContainsFunc(item.Tables, func(oid uint32) bool { return slices.Contains(reloaded, oid) }):
			item.Action = "a table that it reads is being reloaded"
		default:
			var shape uint64
			if shape, err = strconv.ParseUint(item.Shape, 16, 64); err == nil {
				item.Action = "its shape stays on the source until CALL accel.allow_query('" + history.ShapeName(shape) + "')"
				err = s.Offload.History.Bar(shape, "it failed validation on "+time.Now().Format(time.DateOnly))
			}
		}
		if err != nil {
			item.Action = "taking it out of service failed: " + err.Error()
		}
		s.Logger.Error("validation found a difference", "kind", item.Kind, "name", item.Title(), "action", item.Action)
	}
}
