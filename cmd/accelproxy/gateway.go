package main

import (
	"context"
	"fmt"

	"accelproxy/cmd/accelproxy/internal/localsocket"
	"accelproxy/internal/replica"
)

// gateway is what the local socket serves: a link.Node whose keys are the names of databases.
type gateway struct {
	proxy *proxy
	name  string
}

func (g gateway) Database(name string) replica.Accelerator { return gateway{g.proxy, name} }
func (gateway) Ping(context.Context) (int, error)          { return 0, nil }

func (g gateway) find() (*database, error) {
	if db := (*g.proxy.databases.Load())[g.name]; db != nil {
		return db, nil
	}
	return nil, &replica.Refusal{Cause: replica.NotAccelerated, Detail: fmt.Sprintf("no accelerated database is named %q", g.name)}
}

func (g gateway) Pin(ctx context.Context, request replica.PinRequest) (replica.Snapshot, error) {
	db, err := g.find()
	if err != nil {
		return nil, err
	}
	if db.history.Off() {
		return nil, &replica.Refusal{Cause: replica.SwitchedOff, Detail: "all acceleration is switched off"}
	}
	return db.accelerator.Pin(ctx, request)
}

func (g gateway) Status(ctx context.Context) (replica.Status, error) {
	db, err := g.find()
	if err != nil {
		return replica.Status{}, err
	}
	return db.accelerator.Status(ctx)
}

func (g gateway) Control(ctx context.Context, command replica.Command) ([]string, error) {
	if off := command.Action == localsocket.StopAcceleration; off || command.Action == localsocket.StartAcceleration {
		if err := g.proxy.inCharge(); err != nil {
			return nil, err
		}
		g.proxy.logger.Info("procedure called by the local socket", "procedure", command.Action)
		return []string{map[bool]string{true: "acceleration is off", false: "acceleration is on"}[off]}, g.proxy.switchOff(off)
	}
	db, err := g.find()
	if err != nil {
		return nil, err
	}
	if command.Action == localsocket.Status {
		row, err := db.controls.Status(ctx)
		return []string{string(row)}, err
	}
	return db.accelerator.Control(ctx, command)
}
