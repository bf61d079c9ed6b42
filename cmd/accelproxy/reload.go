package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"accelproxy/cmd/accelproxy/internal/config"
)

// followSignals takes no more once signals has ended, but finishes a handover for as long as life lasts.
func (p *proxy) followSignals(signals, life context.Context) {
	for {
		select {
		case <-signals.Done():
			return
		case <-p.reloads:
			_, _ = p.reload(life)
		case <-p.upgrades:
			if err := p.upgrade(life); err != nil {
				p.logger.Error("the upgrade failed, and this process goes on", "error", err)
			}
		}
	}
}

// declineSignals keeps a command that cannot reload or upgrade from being killed by the request to.
func declineSignals(logger *slog.Logger) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGHUP, syscall.SIGUSR2)
	go func() {
		for received := range signals {
			logger.Warn("only serve reloads and upgrades; restart this process instead", "signal", received.String())
		}
	}()
}

// reload reads the configuration and its files again, and says what it did. After an error nothing has changed.
func (p *proxy) reload(ctx context.Context) (lines []string, err error) {
	p.changing.Lock()
	defer p.changing.Unlock()
	c, waiting, err := p.reread()
	if err == nil {
		err = p.server.Reconfigure(p.routed(c.clients))
	}
	if err != nil {
		p.logger.Error("the configuration was not reloaded, and nothing has changed", "error", err)
		return nil, fmt.Errorf("nothing has changed: %w", err)
	}
	p.current.Store(c)
	c.apply()
	if p.nodes != nil {
		p.nodes.Reconfigure(c.Nodes, c.identity)
	}
	p.set.Choose(ctx, c.Databases)
	p.logger.Info("the configuration was reloaded")
	lines = []string{"the configuration was reloaded"}
	if len(waiting) > 0 {
		p.logger.Warn("some settings need a restart, or SIGUSR2", "settings", strings.Join(waiting, ", "))
		lines = append(lines, "these settings need a restart, or SIGUSR2: "+strings.Join(waiting, ", "))
	}
	return lines, nil
}

// reread returns the configuration that can take effect now, and the names of the changed settings that cannot.
func (p *proxy) reread() (_ *configuration, waiting []string, _ error) {
	if err := p.inCharge(); err != nil {
		return nil, nil, err
	}
	if p.parsed == nil {
		return nil, nil, errors.New("the demo has no configuration to read")
	}
	var flags cli
	parsed, err := newParser(&flags).Parse(p.parsed.Args)
	if err != nil {
		return nil, nil, err
	}
	// The whole must be fit for the next restart too.
	if _, err := flags.Serve.check(); err != nil {
		return nil, nil, err
	}
	waiting = config.KeepUnreloadable(p.parsed, parsed)
	if local := p.nodes == nil; local != (len(flags.Serve.Nodes) == 0) {
		flags.Serve.poolFlags, waiting = p.current.Load().poolFlags, append(waiting, "nodes")
	}
	c, err := flags.Serve.check()
	return c, waiting, err
}
