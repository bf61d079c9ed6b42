package supervisor

import (
	"context"

	"accelproxy/accelerator/link"
	"accelproxy/internal/replica"
)

// Copy tells the node which databases to copy, and waits until it does or ctx ends. The node follows in the end
// either way, as does each that is started later.
func (s *Supervisor) Copy(ctx context.Context, databases []link.Database) {
	s.databases.Store(&databases)
	told := make(chan struct{})
	go func() {
		defer close(told)
		s.tell()
	}()
	select {
	case <-told:
	case <-ctx.Done():
	}
}

// tell fails only if the node ends, and then the next one is told.
func (s *Supervisor) tell() {
	s.telling.Lock()
	defer s.telling.Unlock()
	if now := s.state.Load(); now.err == nil {
		_ = now.client.Configure(context.Background(), *s.databases.Load())
	}
}

// For is one database's part of the node, whichever process that is now.
func (s *Supervisor) For(key string) replica.Accelerator { return database{s, key} }

type database struct {
	supervisor *Supervisor
	key        string
}

func (d database) Pin(ctx context.Context, request replica.PinRequest) (replica.Snapshot, error) {
	now := d.supervisor.state.Load()
	if now.err != nil {
		return nil, now.err
	}
	return now.client.Database(d.key).Pin(ctx, request)
}

// Status reports a node that is down as a Problem.
func (d database) Status(ctx context.Context) (status replica.Status, err error) {
	now := d.supervisor.state.Load()
	if err = now.err; err == nil {
		status, err = now.client.Database(d.key).Status(ctx)
	}
	if err != nil && ctx.Err() == nil {
		return replica.Status{Problem: err.Error()}, nil
	}
	return status, err
}

func (d database) Control(ctx context.Context, command replica.Command) ([]string, error) {
	now := d.supervisor.state.Load()
	if now.err != nil {
		return nil, now.err
	}
	return now.client.Database(d.key).Control(ctx, command)
}
